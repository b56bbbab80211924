#include "unit.h"

#include "common/base/alloc.h"
#include "common/policy/public_key.h"
#include "sample_keys.h"

static struct public_key key_of(const char *line)
{
	struct public_key key = { 0 };
	struct error err;

	if (public_key_parse(line, &key, &err) < 0)
		fail_msg("%s: %s", line, err.message);
	return key;
}

TEST(fingerprints_are_those_of_ssh_keygen)
{
	static const char *const cases[][2] = {
		{ ED25519_KEY, ED25519_FINGERPRINT },
		{ ECDSA_KEY, ECDSA_FINGERPRINT },
		{ RSA_KEY, RSA_FINGERPRINT },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_PUBLIC_KEY struct public_key key = key_of(cases[i][0]);
		AUTO_FREE char *line = public_key_format(&key);

		assert_string_equal(key.fingerprint, cases[i][1]);
		assert_string_equal(line, cases[i][0]);
	}
}

TEST(a_key_inside_a_quoted_option_is_not_the_key)
{
	AUTO_PUBLIC_KEY struct public_key key =
		key_of("No-Pty,command=\"echo \\\" " RSA_KEY " ,from=x\",restrict\t" ED25519_KEY " me\r\n");

	assert_string_equal(key.fingerprint, ED25519_FINGERPRINT);
	assert_string_equal(key.comment, "me");
	assert_true(public_key_has_option(&key, "no-pty"));
	assert_true(public_key_has_option(&key, "command"));
	assert_true(public_key_has_option(&key, "restrict"));
	assert_false(public_key_has_option(&key, "from"));
}

TEST(a_comment_stays_text)
{
	AUTO_PUBLIC_KEY struct public_key key = key_of(ED25519_KEY "  me@pc $(id) \"\033[2J\xff");

	assert_string_equal(key.comment, "me@pc __id_ ___2J_");
}

TEST(a_refusal_names_the_cause_and_repeats_nothing)
{
	static const char *const cases[][2] = {
		{ "-----BEGIN OPENSSH PRIVATE KEY-----\n" ED25519_DATA, "private key" },
		{ "---- BEGIN SSH2 PUBLIC KEY ----", "ssh-keygen -i" },
		{ "ssh-ed25519-cert-v01@openssh.com " ED25519_DATA, "certificate" },
		{ "ssh-rsa " ED25519_DATA, "not a whole ssh-rsa key" },
		{ ED25519_KEY "AAAA", "not a whole" },
		{ ED25519_KEY " me\n" RSA_KEY, "one line" },
		{ "# " ED25519_KEY, "not a public key" },
		{ "command=\"open " ED25519_KEY, "not a public key" },
	};
	struct public_key key;
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_true(public_key_parse(cases[i][0], &key, &err) < 0);
		assert_contains(err.message, cases[i][1]);
		assert_null(strstr(err.message, ED25519_DATA));
	}
}

TEST(a_key_cut_anywhere_is_refused)
{
	struct public_key key;
	struct error err;

	for (size_t length = 0; length < strlen(RSA_KEY); length++) {
		AUTO_FREE char *cut = xstrndup(RSA_KEY, length);

		assert_true(public_key_parse(cut, &key, &err) < 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(fingerprints_are_those_of_ssh_keygen),
		cmocka_unit_test(a_key_inside_a_quoted_option_is_not_the_key),
		cmocka_unit_test(a_comment_stays_text),
		cmocka_unit_test(a_refusal_names_the_cause_and_repeats_nothing),
		cmocka_unit_test(a_key_cut_anywhere_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
