#include "unit.h"

#include "guard/system/account.h"
#include "guard/system/authorized_keys.h"
#include "guard/system/distro.h"
#include "guard/system/shadow.h"
#include "guard/system/template.h"

#define KEY "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"

TEST(only_known_releases_are_supported)
{
	static const struct {
		const char *os_release;
		bool supported;
	} cases[] = {
		{ "ID=debian\nVERSION_ID=\"12\"\n", true },
		{ "VERSION_ID='13'\r\nID=\"debian\"\r\n", true },
		{ "ID=debian\n", true },
		{ "ID=ubuntu\nVERSION_ID=\"26.04\"\n", true },
		{ "ID=debian\nVERSION_ID=\"9\"\n", false },
		{ "ID=ubuntu\nVERSION_ID=\"20.04\"\n", false },
		{ "ID_LIKE=debian\nID=kali\n", false },
		{ "", false },
		{ "ID=\"rocky\"\nVERSION_ID=\"9.10\"\n", true },
		{ "ID=\"rhel\"\nVERSION_ID=\"8.10\"\n", false },
		{ "ID=\"rhel\"\nVERSION_ID=\"10.0\"\n", false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct distro *distro = NULL;
		struct error err;

		assert_int_equal(distro_match(cases[i].os_release, &distro, NULL, &err) == 0, cases[i].supported);
	}
}

TEST(a_value_cannot_start_a_directive_or_a_placeholder)
{
	AUTO_FREE char *text = NULL;
	struct error err;

	assert_true(template_fill("User {{a}}\n", VARIABLES("a", "x\nPermitRootLogin yes"), &text, &err) < 0);
	assert_true(template_fill("{{b}}", VARIABLES("a", "x"), &text, &err) < 0);
	assert_int_equal(
		template_fill("{{a}} {{b_lines}}", VARIABLES("a", "{{guard}}", "b_lines", "1\n2"), &text, &err), 0);
	assert_string_equal(text, "{{guard}} 1\n2");
}

TEST(an_account_needs_all_its_fields)
{
	struct account account;

	assert_true(account_parse("ann:x:1000:100::/home/ann:/bin/sh\n", &account));
	assert_int_equal(account.gid, 100);
	assert_string_equal(account.shell, "/bin/sh");
	assert_false(account_parse("ann:x:1000:100", &account));
	assert_false(account_parse("ann:x:4294967296:0::/:/bin/sh", &account));
}

TEST(shared_directories_are_nobodys_home)
{
	assert_true(account_owns_home(&(struct account){ .name = "ann", .uid = 4321, .home = "/home/ann" }));
	assert_false(account_owns_home(&(struct account){ .name = "ann", .uid = 0, .home = "/" }));
	assert_false(account_owns_home(&(struct account){ .name = "ann", .uid = 4321, .home = "/usr/lib" }));
}

TEST(a_key_is_the_same_key_under_any_comment_or_option)
{
	assert_true(authorized_keys_has("# first\nfrom=\"a b\" " KEY " old\r\n", KEY " new"));
	assert_false(authorized_keys_has("# " KEY "\n", KEY));
	assert_false(authorized_keys_has("cert-authority " KEY "\n", KEY));
}

TEST(a_shadow_entry_says_what_keeps_a_login_out)
{
	static const struct {
		const char *line;
		struct shadow wanted;
	} cases[] = {
		{ "a:*:19000:0:99999:7:::\n", { .password = SHADOW_NONE } },
		{ "a::19000::::::\n", { .password = SHADOW_EMPTY } },
		{ "a", { .password = SHADOW_EMPTY } },
		{ "a:$y$j:0::::::\n", { .password = SHADOW_SET, .must_change = true } },
		{ "a:!*:19000:0:90:7:::\n", { .password = SHADOW_LOCKED, .ages = true } },
		{ "a:!$y$j:19000::::30::\n", { .password = SHADOW_DISABLED, .can_end = true } },
		{ "a:*:19000:::::20001:\n", { .password = SHADOW_NONE, .can_end = true } },
		{ "a:*:19000:::::20000:\n", { .password = SHADOW_NONE, .can_end = true, .expired = true } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct shadow shadow;

		shadow_parse(cases[i].line, 20000, &shadow);
		assert_int_equal(shadow.password, cases[i].wanted.password);
		assert_int_equal(shadow.must_change, cases[i].wanted.must_change);
		assert_int_equal(shadow.ages, cases[i].wanted.ages);
		assert_int_equal(shadow.can_end, cases[i].wanted.can_end);
		assert_int_equal(shadow.expired, cases[i].wanted.expired);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_known_releases_are_supported),
		cmocka_unit_test(a_value_cannot_start_a_directive_or_a_placeholder),
		cmocka_unit_test(an_account_needs_all_its_fields),
		cmocka_unit_test(shared_directories_are_nobodys_home),
		cmocka_unit_test(a_key_is_the_same_key_under_any_comment_or_option),
		cmocka_unit_test(a_shadow_entry_says_what_keeps_a_login_out),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
