#include "guard/egress/log_lines.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/wire/wire.h"

enum { LINE_SIZE = 4096 };

struct log_lines log_lines_open(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return (struct log_lines){ .failure = errno };
	if (!S_ISREG(status.st_mode))
		return (struct log_lines){ .failure = EINVAL };
	return (struct log_lines){ .file = fdopen(take_fd(&fd), "r") };
}

void log_lines_close(struct log_lines *lines)
{
	if (lines->file)
		fclose(TAKE(lines->file));
}

json_t *log_lines_next(struct log_lines *lines)
{
	char text[LINE_SIZE];

	if (!lines->file)
		return NULL;
	clearerr(lines->file);
	while (fgets(text, sizeof(text), lines->file)) {
		/* Its writer has not finished this one. */
		if (feof(lines->file)) {
			fseek(lines->file, -(long)strlen(text), SEEK_CUR);
			return NULL;
		}

		json_t *line = json_loads(text, 0, NULL);

		if (json_get_integer(line, "format") == JSON_FORMAT)
			return line;
		json_decref(line);
	}
	return NULL;
}

off_t log_lines_append(const char *path, const json_t *line)
{
	AUTO_FREE char *text = wire_encode(line);
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0644);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return -1;
	if ((status.st_mode & 07777) != 0644)
		fchmod(fd, 0644);
	if (file_write_all(fd, text, strlen(text)) == 0)
		return status.st_size;
	/* Half a line, on a full disk, would spoil the next one too. */
	UNUSED const int undone = ftruncate(fd, status.st_size);

	return -1;
}
