// The pure functions that the net gofer decides by. No address here is ever dialled.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "policy/network.h"

static struct hostname name_of(const char *text)
{
	struct hostname name;
	assert_true(hostname_parse(text, strlen(text), &name));
	return name;
}

static struct ip_address address_of(const char *text)
{
	struct ip_address address;
	assert_true(address_parse(text, strlen(text), &address));
	return address;
}

static void n2_names_have_one_form(void **state)
{
	struct hostname name = name_of("_Srv.Example-1.COM.");
	assert_string_equal(name.text, "_srv.example-1.com");
	assert_true(hostname_parse("1.example.com/ignored", 13, &name));
	assert_string_equal(name.text, "1.example.com");
}

static void n2_anything_doubtful_is_no_name(void **state)
{
	static const char *const texts[] = {
		"",          ".",     ".a",         "a..b",
		"a..",       "-a.b",  "a-.b",       "a b",
		"a\n",       "a/b",   "a@b",        "a:1",
		"a%00",      "*.a",   "a\\.b",      "caf\xc3\xa9.fr",
		"127.0.0.1", "127.1", "2130706433", "0x7f000001",
		"0X7F.1",    "a.0x1",
	};
	struct hostname name;
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		if (hostname_parse(texts[i], strlen(texts[i]), &name))
			fail_msg("took \"%s\"", texts[i]);
	static const char with_nul[] = "evil.test\0.example.com";
	assert_false(hostname_parse(with_nul, sizeof(with_nul) - 1, &name));
}

static void n2_lengths_are_bounded(void **state)
{
	char text[HOSTNAME_MAX + 1];
	struct hostname name;
	memset(text, 'a', sizeof(text));
	assert_true(hostname_parse(text, HOSTNAME_LABEL_MAX, &name));
	assert_false(hostname_parse(text, HOSTNAME_LABEL_MAX + 1, &name));
	for (size_t i = 50; i < sizeof(text); i += 50)
		text[i] = '.';
	assert_true(hostname_parse(text, HOSTNAME_MAX, &name));
	assert_false(hostname_parse(text, HOSTNAME_MAX + 1, &name));
}

static void n4_addresses_are_classified_in_any_wrapping(void **state)
{
	static const char *const cases[][16] = {
		[ADDRESS_PUBLIC] = {"192.0.2.1", "172.32.0.0", "100.128.0.0", "2001:db8::1",
				    "::ffff:192.0.2.1", "64:ff9b::192.0.2.1", "2002:c000:201::"},
		[ADDRESS_PRIVATE] = {"10.0.0.1", "172.16.0.0", "172.31.255.255", "192.168.1.1", "100.64.0.1",
				     "198.19.0.1", "fd12::1", "fec0::1", "::ffff:10.0.0.1",
				     "64:ff9b::10.0.0.1", "2002:a00:1::", "2001:0:c000:201::f5ff:fffe"},
		[ADDRESS_LOOPBACK] = {"127.0.0.1", "127.255.0.9", "0.0.0.0", "::", "::1", "::ffff:127.0.0.1",
				      "::127.0.0.1", "::ffff:0:127.0.0.1", "64:ff9b::7f00:1",
				      "2002:7f00:1::1"},
		[ADDRESS_LINK_LOCAL] = {"169.254.169.254", "100.100.100.200", "168.63.129.16", "fe80::1",
					"fd00:ec2::254", "::ffff:169.254.169.254", "64:ff9b::a9fe:a9fe",
					"2002:a9fe:a9fe::"},
		[ADDRESS_RESERVED] = {"224.0.0.1", "240.0.0.1", "255.255.255.255", "ff02::1", "100::1",
				      "64:ff9b:1::a00:1"},
	};
	for (size_t class = 0; class < ARRAY_SIZE(cases); class ++) {
		for (const char *const *text = cases[class]; *text; text++) {
			struct ip_address address = address_of(*text);
			if (address_classify(&address) != class)
				fail_msg("%s is %s", *text, address_class_name(address_classify(&address)));
		}
	}
}

static void rules_have_one_spelling(void **state)
{
	static const char *const cases[][2] = {
		{"Example.COM.", "example.com"},
		{"*.example.com:0443", "*.example.com:443"},
		{"192.0.2.1/32:22", "192.0.2.1:22"},
		{"::ffff:10.0.0.0/104", "10.0.0.0/8"},
		{"2001:DB8:0::1", "2001:db8::1"},
		{"[2001:db8::1]", "2001:db8::1"},
		{"2001:db8::/32:22", "[2001:db8::/32]:22"},
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct host_rule rule;
		SCOPED_BUFFER struct buffer text = {0};
		assert_null(host_rule_parse(cases[i][0], &rule));
		host_rule_format(&rule, &text);
		assert_string_equal(buffer_text(&text), cases[i][1]);
	}
}

static void malformed_rules_are_refused(void **state)
{
	static const char *const texts[] = {
		"",      "*",       "*.",        "*a.com",       "a.*.com",    "*.*.com",     "a:",
		"a:0",   "a:65536", "a:+1",      "a:http",       "a:1:2",      ":80",         "https://a",
		"a/b",   "a,b",     "010.0.0.1", "1.2.3",        "10.0.0.1/8", "10.0.0.0/33", "10.0.0.0/",
		"[a]:1", "[::1",    "[::1]80",   "fe80::1%eth0", "*.10.0.0.1",
	};
	struct host_rule rule;
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		if (!host_rule_parse(texts[i], &rule))
			fail_msg("took \"%s\"", texts[i]);
}

static bool allows(const char *rule_text, const char *host, uint16_t port)
{
	struct host_rule rule;
	assert_null(host_rule_parse(rule_text, &rule));
	struct network_policy policy = {.allow = &rule, .allow_count = 1};
	struct ip_endpoint endpoint = {.port = port};
	if (address_parse(host, strlen(host), &endpoint.address))
		return network_rule_for_address(&policy, &endpoint);
	struct hostname name = name_of(host);
	return network_rule_for_name(&policy, &name, port);
}

static void n2_wildcards_match_whole_labels(void **state)
{
	assert_true(allows("*.example.com", "a.example.com", 443));
	assert_true(allows("*.example.com", "a.b.example.com", 80));
	assert_false(allows("*.example.com", "example.com", 443));
	assert_false(allows("*.example.com", "badexample.com", 443));
	assert_false(allows("*.example.com", "a.example.com.test", 443));
	assert_false(allows("example.com", "a.example.com", 443));
}

static void ports_are_exact(void **state)
{
	assert_false(allows("example.com", "example.com", 22));
	assert_false(allows("example.com", "example.com", 0));
	assert_true(allows("example.com:22", "example.com", 22));
	assert_false(allows("example.com:22", "example.com", 443));
}

static void ranges_do_not_sweep_up_special_addresses(void **state)
{
	assert_true(allows("10.128.0.0/9", "10.255.0.1", 80));
	assert_false(allows("10.128.0.0/9", "10.127.0.1", 80));
	assert_true(allows("0.0.0.0/0", "192.0.2.1", 80));
	assert_false(allows("0.0.0.0/0", "2001:db8::1", 80));
	assert_false(allows("::/0", "192.0.2.1", 80));
	assert_false(allows("0.0.0.0/0", "169.254.0.1", 80));
	assert_false(allows("0.0.0.0/1", "127.0.0.1", 80));
	assert_false(allows("100.64.0.0/10", "100.100.100.200", 80));
	assert_false(allows("::/0", "64:ff9b::169.254.0.1", 80));
	assert_true(allows("169.254.0.0/24", "169.254.0.1", 80));
}

static void n4_only_a_pin_leads_inward(void **state)
{
	struct host_pin pin = {name_of("db"), address_of("127.0.0.1")};
	struct network_policy policy = {.pins = &pin, .pin_count = 1};
	struct hostname other = name_of("example.com");
	struct ip_address public = address_of("192.0.2.1");
	assert_true(network_may_dial(&policy, &pin.name, &pin.address));
	assert_false(network_may_dial(&policy, &pin.name, &public));
	assert_false(network_may_dial(&policy, &other, &pin.address));
	assert_true(network_may_dial(&policy, &other, &public));
	assert_null(network_rule_for_lookup(&policy, &pin.name));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(n2_names_have_one_form),
		cmocka_unit_test(n2_anything_doubtful_is_no_name),
		cmocka_unit_test(n2_lengths_are_bounded),
		cmocka_unit_test(n4_addresses_are_classified_in_any_wrapping),
		cmocka_unit_test(rules_have_one_spelling),
		cmocka_unit_test(malformed_rules_are_refused),
		cmocka_unit_test(n2_wildcards_match_whole_labels),
		cmocka_unit_test(ports_are_exact),
		cmocka_unit_test(ranges_do_not_sweep_up_special_addresses),
		cmocka_unit_test(n4_only_a_pin_leads_inward),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
