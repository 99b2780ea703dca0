#include "run/cli/words.h"

#include <string.h>

#include "policy/options.h"

bool flag_take(char *const **words, const char *flag, char letter, const char **value)
{
	const char *word = **words;
	size_t length = strlen(flag);
	if (!word)
		return false;
	bool is_long = strncmp(word, flag, length) == 0 && (!word[length] || word[length] == '=');
	if (!is_long && !(letter && word[0] == '-' && word[1] == letter))
		return false;
	const char *rest = word + (is_long ? length : 2);
	++*words;
	if (*rest)
		*value = rest + is_long;
	else
		*value = **words ? *(*words)++ : NULL;
	return true;
}

static bool letter_takes_value(char letter)
{
	options_for_each(row)
		if (row->letter == letter)
			return row->argument;
	return false;
}

size_t flag_word_count(char *const *words)
{
	const char *word = words[0];
	if (!words[1])
		return 1;
	options_for_each(row)
		if (row->flag && strcmp(row->flag, word) == 0)
			return row->argument ? 2 : 1;
	for (const char *letter = word + 1; word[1] != '-' && *letter; letter++)
		if (letter_takes_value(*letter))
			return letter[1] ? 1 : 2;
	return 1;
}
