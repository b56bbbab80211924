#include "common/base/digest.h"

#include <fcntl.h>
#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <stdint.h>
#include <sys/random.h>

static void to_hex(const uint8_t *bytes, size_t length, char *hex)
{
	base16_encode_update(hex, length, bytes);
	hex[2 * length] = '\0';
}

static void finish(struct sha256_ctx *hash, char hex[DIGEST_HEX_SIZE])
{
	uint8_t sum[SHA256_DIGEST_SIZE];

	sha256_digest(hash, sizeof(sum), sum);
	to_hex(sum, sizeof(sum), hex);
}

void digest_bytes(const void *bytes, size_t length, char hex[DIGEST_HEX_SIZE])
{
	struct sha256_ctx hash;

	sha256_init(&hash);
	sha256_update(&hash, length, bytes);
	finish(&hash, hex);
}

int digest_file(const char *path, char hex[DIGEST_HEX_SIZE], struct error *err)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	uint8_t block[65536];
	struct sha256_ctx hash;
	ssize_t got = 0;

	if (fd < 0)
		return error_errno(err, "cannot open %s", path);
	sha256_init(&hash);
	while ((got = read(fd, block, sizeof(block))) > 0)
		sha256_update(&hash, (size_t)got, block);
	if (got < 0)
		return error_errno(err, "cannot read %s", path);
	finish(&hash, hex);
	return 0;
}

int digest_random_token(char hex[TOKEN_HEX_SIZE], struct error *err)
{
	uint8_t bytes[TOKEN_HEX_SIZE / 2];

	if (getentropy(bytes, sizeof(bytes)) < 0)
		return error_errno(err, "cannot get random bytes");
	to_hex(bytes, sizeof(bytes), hex);
	return 0;
}
