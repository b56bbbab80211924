#include "unit.h"

#include "common/policy/address.h"

static struct prefix prefix_of(const char *text)
{
	struct prefix prefix = { 0 };
	struct error err;

	if (prefix_parse(text, &prefix, &err) < 0)
		fail_msg("%s: %s", text, err.message);
	return prefix;
}

TEST(prefixes_have_one_spelling)
{
	static const char *const cases[][2] = {
		{ "192.0.2.1/32", "192.0.2.1" },	 { "0.0.0.0/0", "0.0.0.0/0" },
		{ "2001:DB8:0:0::1", "2001:db8::1" },	 { "::ffff:10.0.0.1", "10.0.0.1" },
		{ "::ffff:10.0.0.0/104", "10.0.0.0/8" },
	};
	char text[PREFIX_TEXT_SIZE];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct prefix prefix = prefix_of(cases[i][0]);

		assert_string_equal(prefix_format(&prefix, text), cases[i][1]);
	}
}

TEST(doubtful_prefixes_are_refused)
{
	static const char *const bad[] = { "",	 "10.1",     "010.0.0.1", "10.0.0.0/33", "10.0.0.0/",
					   "/8", "::1/-128", "fe80::1%1", "10.0.0.1/8" };
	struct prefix prefix;
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_true(prefix_parse(bad[i], &prefix, &err) < 0);
	assert_contains(err.message, "10.0.0.0/8 for the network");
}

static void assert_public(const char *const *texts, size_t count, bool expected)
{
	for (size_t i = 0; i < count; i++) {
		const struct prefix prefix = prefix_of(texts[i]);

		if (prefix_is_public(&prefix) != expected)
			fail_msg("%s", texts[i]);
	}
}

TEST(metadata_and_private_addresses_are_not_public_in_any_disguise)
{
	static const char *const texts[] = {
		"169.254.169.254",
		"168.63.129.16",
		"100.100.100.200",
		"fd00:ec2::254",
		"fe80::a9fe:a9fe",
		"127.0.0.1",
		"0.0.0.0",
		"::",
		"::1",
		"172.31.255.255",
		"255.255.255.255",
		"ff02::1",
		"::ffff:169.254.169.254",
		"::10.0.0.1",
		"64:ff9b::169.254.169.254",
		"64:ff9b:1::1",
		"2002:a9fe:a9fe::",
		"2001::1",
		"0.0.0.0/0",
	};

	assert_public(texts, ARRAY_SIZE(texts), false);
}

TEST(their_neighbours_and_documentation_addresses_are_public)
{
	static const char *const texts[] = {
		"168.63.129.17", "100.128.0.0",		  "172.32.0.0", "192.0.2.1", "198.51.100.0/24",
		"2001:db8::1",	 "64:ff9b::198.51.100.1",
	};

	assert_public(texts, ARRAY_SIZE(texts), true);
}

TEST(non_public_ranges_do_not_overlap)
{
	size_t count = 0;
	const struct prefix *ranges = prefix_non_public(&count);

	for (size_t i = 0; i < count; i++)
		for (size_t j = 0; j < count; j++)
			assert_int_equal(prefix_contains(&ranges[i], &ranges[j]), i == j);
}

TEST(a_prefix_contains_exactly_the_addresses_that_share_its_bits)
{
	uint64_t seed = 1;

	for (int round = 0; round < 5000; round++) {
		struct prefix outer = { .family = AF_INET6 };
		const uint32_t flipped = unit_random(&seed, 128);

		for (size_t i = 0; i < sizeof(outer.bytes); i++)
			outer.bytes[i] = (uint8_t)unit_random(&seed, 256);

		struct prefix inner = outer;

		outer.length = (uint8_t)unit_random(&seed, 129);
		inner.length = 128;
		inner.bytes[flipped / 8] ^= (uint8_t)(0x80U >> (flipped % 8));
		assert_int_equal(prefix_contains(&outer, &inner), flipped >= outer.length);
	}
}

TEST(port_ranges_have_one_spelling)
{
	static const char *const cases[][2] = {
		{ "8080/TCP", "8080" },
		{ " 1 - 65535 / UDP ", "1-65535/udp" },
		{ "53-53/udp", "53/udp" },
	};
	static const char *const bad[] = { "", "0", "65536", "-1", "80-", "2-1", "80/sctp", "80,443", "4294967376" };
	struct port_range range;
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(port_range_parse(cases[i][0], &range, &err), 0);

		AUTO_FREE char *text = port_range_format(&range);

		assert_string_equal(text, cases[i][1]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_true(port_range_parse(bad[i], &range, &err) < 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(prefixes_have_one_spelling),
		cmocka_unit_test(doubtful_prefixes_are_refused),
		cmocka_unit_test(metadata_and_private_addresses_are_not_public_in_any_disguise),
		cmocka_unit_test(their_neighbours_and_documentation_addresses_are_public),
		cmocka_unit_test(non_public_ranges_do_not_overlap),
		cmocka_unit_test(a_prefix_contains_exactly_the_addresses_that_share_its_bits),
		cmocka_unit_test(port_ranges_have_one_spelling),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
