// The pure functions that the net gofer decides by. No address here is ever dialled.
#include <regex.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "base/alloc.h"
#include "policy/network.h"
#include "policy/url_path.h"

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
				fail_msg("%s is of class %d", *text, address_classify(&address));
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

static struct host_rule rule_of(const char *text)
{
	struct host_rule rule;
	assert_null(host_rule_parse(text, &rule));
	return rule;
}

static bool allows(const char *rule_text, const char *host, uint16_t port)
{
	struct allow_rule rule = {.host = rule_of(rule_text)};
	struct network_policy policy = {.allow = &rule, .allow_count = 1};
	struct host_rule target = rule_of(host);
	target.port = port;
	return network_rule_for(&policy, &target);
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
	struct host_rule pinned = rule_of("db:80"), other = rule_of("example.com:80");
	struct ip_address public = address_of("192.0.2.1");
	assert_true(network_may_dial(&policy, &pinned, &pin.address));
	assert_false(network_may_dial(&policy, &pinned, &public));
	assert_false(network_may_dial(&policy, &other, &pin.address));
	assert_true(network_may_dial(&policy, &other, &public));
	assert_null(network_rule_for_lookup(&policy, &pin.name));
}

static void n4_a_private_name_may_be_private_and_no_more(void **state)
{
	static const char *const refused[] = {"127.0.0.1", "169.254.0.1", "fe80::1", "64:ff9b::127.0.0.1",
					      "224.0.0.1"};
	struct allow_rule rule = {rule_of("mirror:8080"), .origin = RULE_PRIVATE};
	struct network_policy policy = {.allow = &rule, .allow_count = 1};
	struct host_rule other_port = rule_of("mirror:80");
	struct ip_address private = address_of("10.0.0.1");
	assert_true(network_may_dial(&policy, &rule.host, &private));
	assert_false(network_may_dial(&policy, &other_port, &private));
	for (size_t i = 0; i < ARRAY_SIZE(refused); i++) {
		struct ip_address address = address_of(refused[i]);
		assert_false(network_may_dial(&policy, &rule.host, &address));
	}
}

static void a_denial_covers_what_it_names(void **state)
{
	static const struct {
		const char *rule, *target;
		bool is_denied;
	} cases[] = {
		{"example.com", "example.com:22", true},
		{"example.com", "a.example.com:80", false},
		{"example.com:22", "example.com:22", true},
		{"example.com:22", "example.com:80", false},
		{"*.example.com", "a.b.example.com:80", true},
		{"*.example.com", "example.com:80", false},
		{"*.example.com", "badexample.com:80", false},
		{"192.0.2.0/25", "192.0.2.127:80", true},
		{"192.0.2.0/25", "192.0.2.128:80", false},
		{"192.0.2.0/25", "[64:ff9b::192.0.2.1]:80", true},
		{"0.0.0.0/0:25", "192.0.2.1:25", true},
		{"2001:db8::/32", "[2001:db8::1]:80", true},
		{"::/0", "192.0.2.1:80", false},
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct deny_list list = {0};
		struct host_rule rule = rule_of(cases[i].rule), target = rule_of(cases[i].target);
		deny_list_add(&list, &rule);
		assert_int_equal(deny_list_index(&list), 0);
		if ((deny_list_find(&list, &target) != NULL) != cases[i].is_denied)
			fail_msg("%s against %s", cases[i].rule, cases[i].target);
		deny_list_free(&list);
	}
}

static void n7_a_path_must_match_however_it_is_read(void **state)
{
	static const char *const matching[][2] = {
		{"/v1/**", "/v1/"},
		{"/v1/**", "/v1/a/b"},
		{"/v1/**", "/%761/./a/../b"},
		{"/v1/**", "//v1/a"},
		{"/v1/**", "/v1/@a%2fb"},
		{"/v1/**", "/x/../v1/a"},
		{"/**", "/"},
		{"/a/*.git/x", "/a/b.git/x"},
		{"/**/x", "/x"},
		{"/a/**/x", "/a/x/b/x"},
		{"/@a%2f*", "/@a%2Fb"},
		{"/v1/**", "/v1/..a/..."},
	};
	static const char *const others[] = {
		"/v1",
		"/v10/a",
		"/V1/a",
		"/v1/../a",
		"/v1/%2e%2E/a",
		"/v1/..%2fa",
		"/v1/..\\a",
		"/v1/..%5ca",
		"/v1/..;/a",
		"/v1/%252e%252e/a",
		"/v1//../a",
		"/a//../v1/b",
		"/a/b%2f..%2f..%2fv1/c",
		"/v1%2fa",
		"/v1/a%00",
		"/v1/%",
		"/v1/%zz",
		"/v1/a/../..",
		"v1/a",
		"",
	};
	for (size_t i = 0; i < ARRAY_SIZE(matching); i++)
		if (!url_path_matches(matching[i][0], matching[i][1]))
			fail_msg("%s misses %s", matching[i][0], matching[i][1]);
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		if (url_path_matches("/v1/**", others[i]))
			fail_msg("%s matches", others[i]);
	assert_false(url_path_matches("/a/*", "/a/b/c"));
}

static void n6_a_placeholder_keeps_only_the_shape(void **state)
{
	static const char *const cases[][2] = {
		{"sk-ant-api03-Example_Example-Example", "sk-ant-api03-[[:alnum:]]{23}"},
		{"github_pat_ExampleExampleExample", "github_pat_[[:alnum:]]{21}"},
		{"AKIAEXAMPLEEXAMPLE00", "AKIA[A-Z0-9]{16}"},
		{"01234567-89ab-cdef-0123-456789abcdef", "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"},
		{"several words in a row", "[[:alnum:]]{22}"},
		{"Tiny", "[[:alnum:]]{8}"},
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		SCOPED_MEM char *first = secret_make_placeholder(cases[i][0]);
		SCOPED_MEM char *second = secret_make_placeholder(cases[i][0]);
		regex_t shape;
		regmatch_t match;
		assert_int_equal(regcomp(&shape, cases[i][1], REG_EXTENDED), 0);
		assert_int_equal(regexec(&shape, first, 1, &match, 0), 0);
		assert_int_equal(match.rm_eo - match.rm_so, strlen(first));
		assert_string_not_equal(first, second);
		regfree(&shape);
	}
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
		cmocka_unit_test(n4_a_private_name_may_be_private_and_no_more),
		cmocka_unit_test(a_denial_covers_what_it_names),
		cmocka_unit_test(n7_a_path_must_match_however_it_is_read),
		cmocka_unit_test(n6_a_placeholder_keeps_only_the_shape),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
