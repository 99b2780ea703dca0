#include "gofer/net/mask.h"

#include "base/alloc.h"
#include "base/array.h"
#include "gofer/net/base64.h"
#include "gofer/net/substitution.h"

#define CREDENTIALS_MAX 32
#define CREDENTIALS_LONGEST (32 * KIB)
// A shorter run of base64 would turn up by chance.
#define SHORTEST_ENCODED 10
#define OUTPUT_MAX (4 * MIB)

struct mask_list {
	struct substitution *items;
	size_t count;
};

// Credentials are partly the workload's text, so they are looked for only once the values are gone. In one
// pass, a match of theirs could take the start of a value with it, and leave the rest bare.
static struct mask_list values, credentials;

static bool is_known(const struct mask_list *list, struct span from)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i].from.length == from.length &&
		    memcmp(list->items[i].from.at, from.at, from.length) == 0)
			return true;
	return false;
}

static int add_mask(struct mask_list *list, struct span from, struct span to)
{
	if (is_known(list, from))
		return 0;
	SCOPED_MEM char *copy = mem_alloc_raw(from.length + to.length);
	if (!copy || array_reserve(&list->items, list->count + 1, sizeof(*list->items)) < 0)
		return -ENOMEM;
	memcpy(mempcpy(copy, from.at, from.length), to.at, to.length);
	list->items[list->count].to = (struct span){copy + from.length, to.length};
	list->items[list->count++].from = (struct span){TAKE(copy), from.length};
	return 0;
}

// The characters of base64 that depend on `text` alone, when `offset` bytes of a group come before it.
static struct span encode_at(const char *text, size_t offset, struct buffer *storage)
{
	SCOPED_BUFFER struct buffer shifted = {0};
	buffer_printf(&shifted, "%*s%s", (int)offset, "", text);
	base64_encode(span_of_buffer(&shifted), storage);
	storage->failed |= shifted.failed;
	size_t start = (offset * 8 + 5) / 6, end = shifted.length * 8 / 6;
	return storage->failed ? span_of_text("") : (struct span){storage->data + start, end - start};
}

int masks_add_secret(const char *value, const char *placeholder)
{
	int error = add_mask(&values, span_of_text(value), span_of_text(placeholder));
	for (size_t offset = 0; offset < 3 && !error; offset++) {
		SCOPED_BUFFER struct buffer encoded_value = {0};
		SCOPED_BUFFER struct buffer encoded_placeholder = {0};
		struct span from = encode_at(value, offset, &encoded_value);
		struct span to = encode_at(placeholder, offset, &encoded_placeholder);
		if (encoded_value.failed || encoded_placeholder.failed)
			return -ENOMEM;
		if (from.length >= SHORTEST_ENCODED)
			error = add_mask(&values, from, to);
	}
	return error;
}

void masks_add_credentials(struct span sent, struct span original)
{
	if (credentials.count == CREDENTIALS_MAX)
		return;
	SCOPED_BUFFER struct buffer masked = {0};
	substitute(values.items, values.count, sent, false, OUTPUT_MAX, &masked);
	if (!masked.failed && masked.length && masked.length <= CREDENTIALS_LONGEST)
		add_mask(&credentials, span_of_buffer(&masked), original);
}

static bool start_pass(struct mask_pass *pass, const struct mask_list *list)
{
	buffer_reset(&pass->held);
	pass->mask_count = list->count;
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i].from.length != list->items[i].to.length)
			return false;
	return true;
}

bool masker_start(struct masker *masker)
{
	bool keeps_length = start_pass(&masker->values, &values);
	return start_pass(&masker->credentials, &credentials) && keeps_length;
}

static void feed_pass(struct mask_pass *pass, const struct mask_list *list, struct span data,
		      bool more_follows, struct buffer *out)
{
	SCOPED_BUFFER struct buffer joined = pass->held;
	pass->held = (struct buffer){0};
	if (joined.length) {
		span_add(&joined, data);
		data = span_of_buffer(&joined);
	}
	size_t held = substitute(list->items, pass->mask_count, data, more_follows, OUTPUT_MAX, out);
	if (held)
		span_add(&pass->held, span_from(data, data.length - held));
	out->failed |= joined.failed || pass->held.failed;
}

void masker_feed(struct masker *masker, struct span data, bool more_follows, struct buffer *out)
{
	SCOPED_BUFFER struct buffer masked = {0};
	feed_pass(&masker->values, &values, data, more_follows, &masked);
	feed_pass(&masker->credentials, &credentials, span_of_buffer(&masked), more_follows, out);
	out->failed |= masked.failed;
}

void masker_free(struct masker *masker)
{
	buffer_free(&masker->values.held);
	buffer_free(&masker->credentials.held);
}

static void overwrite(const struct mask_list *list, char *data, size_t size)
{
	for (size_t i = 0; i < list->count; i++) {
		struct span from = list->items[i].from, to = list->items[i].to;
		for (char *at = data; (at = memmem(at, size - (size_t)(at - data), from.at, from.length));) {
			memset(at, '*', from.length);
			memcpy(at, to.at, min_size(from.length, to.length));
			at += from.length;
		}
	}
}

size_t masks_overwrite(char *data, size_t size)
{
	overwrite(&values, data, size);
	overwrite(&credentials, data, size);
	return substitution_open_end(values.items, values.count, (struct span){data, size});
}
