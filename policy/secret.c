#include "policy/secret.h"

#include <ctype.h>
#include <string.h>
#include <sys/random.h>

#include "base/alloc.h"

#define DIGITS "0123456789"
#define SMALL "abcdefghijklmnopqrstuvwxyz"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define PUNCTUATION "-.:"
// A shorter placeholder would turn up in headers by chance.
#define SHORTEST_PLACEHOLDER 8
#define LONGEST_TAG 6

bool secret_is_for(const struct secret *secret, const struct host_rule *target)
{
	for (size_t i = 0; i < secret->host_count; i++)
		if (host_rule_covers(&secret->hosts[i], target))
			return true;
	return false;
}

const char *secret_trim(struct buffer *value)
{
	size_t end = value->length, start = strspn(buffer_text(value), " \t\r\n");
	while (end > start && isspace((unsigned char)value->data[end - 1]))
		end--;
	if (end == start)
		return "is empty";
	memmove(value->data, value->data + start, end - start);
	buffer_truncate(value, end - start);
	for (size_t i = 0; i < value->length; i++)
		if (iscntrl((unsigned char)value->data[i]))
			return "holds a line break or a control character, which no header may";
	return value->length > SECRET_MAX ? "is longer than 16 KiB" : NULL;
}

// The length of the part that tells what kind of key it is: ghp_, sk-proj-, github_pat_ and the like.
static size_t measure_prefix(const char *value)
{
	static const char *const irregular[] = {"sk-ant-api03-", "sk-ant-oat01-", "sk-or-v1-", "sk-svcacct-",
						"dop_v1_",       "AKIA",          "ASIA",      "AIza",
						"ya29.",         "SG.",           "eyJ"};
	size_t length = strlen(value), kept = 0;
	for (size_t i = 0; i < ARRAY_SIZE(irregular); i++) {
		size_t size = strlen(irregular[i]);
		if (strncmp(value, irregular[i], size) == 0 && length >= size + SHORTEST_PLACEHOLDER)
			return size;
	}
	for (int tags = 0; tags < 2; tags++) {
		size_t letters = strspn(value + kept, SMALL), end = kept + letters;
		if (letters < 2 || letters > LONGEST_TAG || (value[end] != '-' && value[end] != '_') ||
		    end + 1 > length / 2 || length - end <= SHORTEST_PLACEHOLDER)
			break;
		kept = end + 1;
	}
	return kept;
}

static const char *choose_alphabet(const char *text)
{
	if (!text[strspn(text, DIGITS "abcdef" PUNCTUATION)])
		return DIGITS "abcdef";
	return text[strspn(text, DIGITS CAPITALS)] ? DIGITS SMALL CAPITALS : DIGITS CAPITALS;
}

char *secret_make_placeholder(const char *value)
{
	size_t length = strlen(value), size = max_size(length, SHORTEST_PLACEHOLDER);
	SCOPED_MEM char *placeholder = mem_alloc(size + 1);
	if (!placeholder || getrandom(placeholder, size, 0) != (ssize_t)size)
		return NULL;
	size_t prefix = measure_prefix(value);
	const char *alphabet = choose_alphabet(value + prefix);
	// The dashes of a UUID and the dots of a web token are part of the shape; elsewhere they may be
	// secret.
	const char *kept = !strchr(alphabet, 'Z') ? PUNCTUATION : strncmp(value, "eyJ", 3) == 0 ? "." : "";
	for (size_t i = 0; i < size; i++) {
		if (i < prefix || (i < length && strchr(kept, value[i])))
			placeholder[i] = value[i];
		else
			placeholder[i] = alphabet[(unsigned char)placeholder[i] % strlen(alphabet)];
	}
	return TAKE(placeholder);
}

void secret_free(struct secret *secret)
{
	if (secret->value)
		explicit_bzero(secret->value, strlen(secret->value));
	mem_free(secret->name);
	mem_free(secret->variable);
	mem_free(secret->file);
	mem_free(secret->hosts);
	mem_free(secret->placeholder);
	mem_free(secret->value);
	*secret = (struct secret){0};
}
