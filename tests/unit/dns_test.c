// The resolver's reading of queries, and its replies.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "sentry/net/dns.h"

#define HEADER "\x12\x34\1\0\0\1\0\0\0\0\0\0"
#define ASKS_ADDRESS "\0\0\1\0\1"
#define PARSE(text, query) dns_parse_query(cursor_over(text, sizeof(text) - 1), query)

static void an_address_query_gets_one_answer(void **state)
{
	struct dns_query query;
	assert_int_equal(PARSE(HEADER "\7example\3com" ASKS_ADDRESS "options", &query), ns_r_noerror);
	assert_string_equal(query.name, "example.com");
	SCOPED_BUFFER struct buffer reply = {0};
	dns_write_reply(&query, ns_r_noerror, &(struct in_addr){htonl(0xc6120001)}, &reply);
	static const char expected[] = "\x12\x34\x81\x80\0\1\0\1\0\0\0\0\7example\3com" ASKS_ADDRESS
				       "\xc0\x0c\0\1\0\1\0\0\0\x3c\0\4\xc6\x12\0\1";
	assert_int_equal(reply.length, sizeof(expected) - 1);
	assert_memory_equal(reply.data, expected, reply.length);
}

static void a_label_cannot_pose_as_another_name(void **state)
{
	struct dns_query query;
	assert_int_equal(PARSE(HEADER "\13example.com" ASKS_ADDRESS, &query), ns_r_nxdomain);
	assert_int_equal(PARSE(HEADER "\7example\5com\0x" ASKS_ADDRESS, &query), ns_r_nxdomain);
	assert_int_equal(PARSE(HEADER ASKS_ADDRESS, &query), ns_r_nxdomain);
}

static void malformed_queries_are_not_looked_up(void **state)
{
	struct dns_query query;
	assert_int_equal(PARSE("\x12\x34\1", &query), -1);
	assert_int_equal(PARSE("\x12\x34\x81\0\0\1\0\0\0\0\0\0\1x" ASKS_ADDRESS, &query), -1);
	assert_int_equal(PARSE("\x12\x34\1\0\0\2\0\0\0\0\0\0\1x" ASKS_ADDRESS, &query), ns_r_formerr);
	assert_int_equal(PARSE(HEADER "\7exam", &query), ns_r_formerr);
	assert_int_equal(PARSE(HEADER "\xc0\x0c\0\1\0\1", &query), ns_r_formerr);
	assert_int_equal(PARSE(HEADER "\1x\0\0\1\0\3", &query), ns_r_refused);
}

// Parses a name of labels of one letter, and a last one of `last_length`.
static int parse_long_name(size_t last_length)
{
	SCOPED_BUFFER struct buffer message = {0};
	buffer_add(&message, HEADER, sizeof(HEADER) - 1);
	for (int i = 0; i < 126; i++)
		buffer_add_text(&message, "\1x");
	buffer_add_u8(&message, last_length);
	buffer_add(&message, "xx", last_length);
	buffer_add(&message, ASKS_ADDRESS, sizeof(ASKS_ADDRESS) - 1);
	struct dns_query query;
	return dns_parse_query(cursor_over(message.data, message.length), &query);
}

static void a_name_has_at_most_253_characters(void **state)
{
	assert_int_equal(parse_long_name(1), ns_r_noerror);
	assert_int_equal(parse_long_name(2), ns_r_formerr);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_address_query_gets_one_answer),
		cmocka_unit_test(a_label_cannot_pose_as_another_name),
		cmocka_unit_test(malformed_queries_are_not_looked_up),
		cmocka_unit_test(a_name_has_at_most_253_characters),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
