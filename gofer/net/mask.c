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

static struct substitution *masks;
static size_t mask_count, credentials_count;

static bool is_known(struct span from)
{
	for (size_t i = 0; i < mask_count; i++)
		if (masks[i].from.length == from.length &&
		    memcmp(masks[i].from.at, from.at, from.length) == 0)
			return true;
	return false;
}

static int add_mask(struct span from, struct span to)
{
	if (is_known(from))
		return 0;
	SCOPED_MEM char *copy = mem_alloc_raw(from.length + to.length);
	if (!copy || array_reserve(&masks, mask_count + 1, sizeof(*masks)) < 0)
		return -ENOMEM;
	memcpy(mempcpy(copy, from.at, from.length), to.at, to.length);
	masks[mask_count].to = (struct span){copy + from.length, to.length};
	masks[mask_count++].from = (struct span){TAKE(copy), from.length};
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
	int error = add_mask(span_of_text(value), span_of_text(placeholder));
	for (size_t offset = 0; offset < 3 && !error; offset++) {
		SCOPED_BUFFER struct buffer values = {0};
		SCOPED_BUFFER struct buffer placeholders = {0};
		struct span from = encode_at(value, offset, &values);
		struct span to = encode_at(placeholder, offset, &placeholders);
		if (values.failed || placeholders.failed)
			return -ENOMEM;
		if (from.length >= SHORTEST_ENCODED)
			error = add_mask(from, to);
	}
	return error;
}

void masks_add_credentials(struct span sent, struct span original)
{
	if (credentials_count < CREDENTIALS_MAX && sent.length <= CREDENTIALS_LONGEST && !is_known(sent))
		credentials_count += add_mask(sent, original) == 0;
}

bool masker_start(struct masker *masker)
{
	buffer_reset(&masker->held);
	masker->mask_count = mask_count;
	for (size_t i = 0; i < mask_count; i++)
		if (masks[i].from.length != masks[i].to.length)
			return false;
	return true;
}

void masker_feed(struct masker *masker, struct span data, bool more_follows, struct buffer *out)
{
	SCOPED_BUFFER struct buffer joined = masker->held;
	masker->held = (struct buffer){0};
	if (joined.length) {
		span_add(&joined, data);
		data = span_of_buffer(&joined);
	}
	size_t held = substitute(masks, masker->mask_count, data, more_follows, OUTPUT_MAX, out);
	if (held)
		span_add(&masker->held, span_from(data, data.length - held));
	out->failed |= joined.failed || masker->held.failed;
}

void masker_free(struct masker *masker)
{
	buffer_free(&masker->held);
}

void masks_overwrite(char *data, size_t size)
{
	for (size_t i = 0; i < mask_count; i++) {
		struct span from = masks[i].from, to = masks[i].to;
		for (char *at = data; (at = memmem(at, size - (size_t)(at - data), from.at, from.length));) {
			memset(at, '*', from.length);
			memcpy(at, to.at, min_size(from.length, to.length));
			at += from.length;
		}
	}
}
