#include "guard/gate/dns.h"

#include <string.h>

#include "guard/gate/cursor.h"
#include "guard/gate/endpoint.h"

enum { HEADER_SIZE = 12, RECORD_HEADER_SIZE = 12, LABEL_MAX = 63, NAME_BYTES_MAX = 255, POINTER = 0xc0 };
enum { CLASS_INTERNET = 1, TYPE_OPT = 41, TTL_MAX = 3600 };
enum {
	FLAG_RESPONSE = 0x8000,
	FLAG_OPCODE = 0x7800,
	FLAG_TRUNCATED = 0x0200,
	FLAG_RECURSE = 0x0100,
	FLAG_CAN_RECURSE = 0x0080,
	FLAG_CODE = 0x000f,
};

struct header {
	uint32_t id;
	uint32_t flags;
	uint32_t questions;
	uint32_t answers;
};

static struct header read_header(struct cursor *input)
{
	struct header header;

	header.id = cursor_number(input, 2);
	header.flags = cursor_number(input, 2);
	header.questions = cursor_number(input, 2);
	header.answers = cursor_number(input, 2);
	cursor_take(input, 4);
	return header;
}

static char name_letter(uint8_t byte)
{
	if (byte == '.' || byte == '\0')
		return '?';
	return (char)(byte >= 'A' && byte <= 'Z' ? byte + ('a' - 'A') : byte);
}

/* The first name of a message has nothing before it to point at, so a pointer is an error. */
static bool read_name(struct cursor *input, char name[DNS_NAME_SIZE])
{
	size_t length = 0;

	for (struct cursor label = cursor_vector(input, 1); label.left > 0; label = cursor_vector(input, 1)) {
		if (label.left > LABEL_MAX || length + label.left + 2 > NAME_BYTES_MAX)
			return false;
		for (size_t i = 0; i < label.left; i++)
			name[length++] = name_letter(label.at[i]);
		name[length++] = '.';
	}
	name[length > 0 ? length - 1 : 0] = '\0';
	return !input->failed;
}

static bool read_question(struct cursor *input, struct dns_question *question)
{
	const uint8_t *start = input->at;

	if (!read_name(input, question->name))
		return false;
	question->type = (uint16_t)cursor_number(input, 2);
	if (cursor_number(input, 2) != CLASS_INTERNET)
		return false;
	question->length = (size_t)(input->at - start);
	memcpy(question->bytes, start, question->length);
	return true;
}

bool dns_parse_query(const uint8_t *message, size_t length, struct dns_question *question)
{
	struct cursor input = { message, length, false };
	const struct header header = read_header(&input);

	question->id = (uint16_t)header.id;
	return !(header.flags & (FLAG_RESPONSE | FLAG_OPCODE)) && header.questions == 1 &&
	       read_question(&input, question);
}

static void skip_name(struct cursor *input)
{
	uint32_t size = cursor_number(input, 1);

	for (; size > 0 && size < POINTER; size = cursor_number(input, 1))
		cursor_take(input, size);
	if (size >= POINTER)
		cursor_take(input, 1);
}

/* The box's own resolver has followed any aliases, so each address in its answer is the name's. */
static void read_record(struct cursor *input, uint16_t wanted, struct dns_answer *answer)
{
	skip_name(input);

	const uint32_t type = cursor_number(input, 2);
	const uint32_t class = cursor_number(input, 2);
	const uint32_t ttl = cursor_number(input, 4);
	const struct cursor data = cursor_vector(input, 2);

	if (input->failed)
		return;
	if (ttl < answer->ttl)
		answer->ttl = ttl;
	if (type != wanted || class != CLASS_INTERNET || data.left != (type == DNS_A ? 4 : 16) ||
	    answer->count == DNS_ADDRESSES_MAX)
		return;

	const sa_family_t family = type == DNS_A ? AF_INET : AF_INET6;

	answer->addresses[answer->count] = address_from_bytes(family, data.at);
	if (answer->addresses[answer->count].family == family)
		answer->count++;
}

bool dns_parse_answer(const uint8_t *message, size_t length, uint16_t id, const char *name, uint16_t type,
		      struct dns_answer *answer)
{
	struct cursor input = { message, length, false };
	const struct header header = read_header(&input);
	struct dns_question question;

	if (input.failed || header.id != id || (header.flags & (FLAG_RESPONSE | FLAG_OPCODE)) != FLAG_RESPONSE)
		return false;
	*answer = (struct dns_answer){ .code = header.flags & FLAG_CODE,
				       .truncated = header.flags & FLAG_TRUNCATED,
				       .ttl = TTL_MAX };
	if (header.questions == 0)
		return answer->code != DNS_NOERROR && answer->code != DNS_NXDOMAIN;
	if (header.questions != 1 || !read_question(&input, &question) || question.type != type ||
	    strcmp(question.name, name) != 0)
		return false;
	for (uint32_t i = 0; i < header.answers && !input.failed; i++)
		read_record(&input, type, answer);
	return !input.failed || answer->truncated;
}

static uint8_t *put_number(uint8_t *at, size_t number, size_t size)
{
	while (size-- > 0)
		*at++ = (uint8_t)(number >> (8 * size));
	return at;
}

static uint8_t *put_header(uint8_t *at, uint16_t id, size_t flags, size_t answers, size_t additions)
{
	const size_t fields[] = { id, flags, 1, answers, 0, additions };

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		at = put_number(at, fields[i], 2);
	return at;
}

size_t dns_build_query(uint16_t id, const char *name, uint16_t type, bool extended, uint8_t message[DNS_PLAIN_MAX])
{
	uint8_t *at = put_header(message, id, FLAG_RECURSE, 0, extended);

	while (*name) {
		const size_t size = strcspn(name, ".");

		at = mempcpy(put_number(at, size, 1), name, size);
		name += size + (name[size] == '.');
	}
	at = put_number(put_number(put_number(at, 0, 1), type, 2), CLASS_INTERNET, 2);
	if (extended) {
		at = put_number(put_number(put_number(at, 0, 1), TYPE_OPT, 2), DNS_EXTENDED_MAX, 2);
		at = put_number(put_number(at, 0, 4), 0, 2);
	}
	return (size_t)(at - message);
}

size_t dns_build_answer(const struct dns_question *question, const struct dns_answer *answer,
			uint8_t message[DNS_PLAIN_MAX])
{
	const size_t size = question->type == DNS_A ? 4 : 16;
	const size_t room = (DNS_PLAIN_MAX - HEADER_SIZE - question->length) / (RECORD_HEADER_SIZE + size);
	const size_t count = answer->count < room ? answer->count : room;
	const size_t flags = FLAG_RESPONSE | FLAG_RECURSE | FLAG_CAN_RECURSE;
	uint8_t *at = put_header(message, question->id, flags | answer->code, count, 0);

	at = mempcpy(at, question->bytes, question->length);
	for (size_t i = 0; i < count; i++) {
		at = put_number(at, POINTER << 8 | HEADER_SIZE, 2);
		at = put_number(put_number(at, question->type, 2), CLASS_INTERNET, 2);
		at = put_number(put_number(at, answer->ttl, 4), size, 2);
		at = mempcpy(at, answer->addresses[i].bytes, size);
	}
	return (size_t)(at - message);
}
