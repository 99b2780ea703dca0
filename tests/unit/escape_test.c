#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "base/escape.h"

static void s6_nothing_can_steer_a_terminal(void **state)
{
	static const char *const cases[][2] = {
		{"plain \"name\" caf\xc3\xa9 \xf0\x9f\x99\x82",
		 "plain \"name\" caf\xc3\xa9 \xf0\x9f\x99\x82"},
		{"a\nb\r\t\033[2J\x7f", "a\\nb\\r\\t\\x1b[2J\\x7f"},
		{"\\x1b", "\\\\x1b"},
		{"\xc2\x9b", "\\u009b"},
		{"\xe2\x80\xaetxt\xe2\x80\xac", "\\u202etxt\\u202c"},
		{"\xf3\xa0\x81\x81", "\\U000e0041"},
		{"\xff\xc0\xaf", "\\xff\\xc0\\xaf"},
		{"\xed\xa0\x80", "\\xed\\xa0\\x80"},
		{"\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80"},
		{"cut \xe2\x82", "cut \\xe2\\x82"},
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		SCOPED_BUFFER struct buffer out = {0};
		escape_add(&out, cases[i][0], strlen(cases[i][0]));
		assert_string_equal(buffer_text(&out), cases[i][1]);
		struct escaped shown = escaped(cases[i][0]);
		assert_string_equal(shown.text, cases[i][1]);
	}
}

static void quoted_text_cannot_close_its_quotes(void **state)
{
	SCOPED_BUFFER struct buffer out = {0};
	escape_add_quoted(&out, "a\"\0b", 4);
	assert_string_equal(buffer_text(&out), "\"a\\\"\\x00b\"");
}

static void long_text_is_cut_between_characters(void **state)
{
	char text[1000] = {0};
	memset(text, '\033', sizeof(text) - 1);
	struct escaped shown = escaped(text);
	assert_string_equal(shown.text + strlen(shown.text) - 7, "\\x1b...");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(s6_nothing_can_steer_a_terminal),
		cmocka_unit_test(quoted_text_cannot_close_its_quotes),
		cmocka_unit_test(long_text_is_cut_between_characters),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
