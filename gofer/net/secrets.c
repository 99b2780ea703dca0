#include "gofer/net/secrets.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "gofer/net/base64.h"
#include "gofer/net/mask.h"
#include "gofer/net/substitution.h"

#define BASIC_SCHEME "Basic "
#define SWAPPED_HEAD_MAX (2 * HTTP_HEAD_MAX)

static struct secret *secrets;
static size_t secret_count;

int secrets_start(struct network_policy *policy)
{
	secrets = policy->secrets;
	secret_count = policy->secret_count;
	int error = 0;
	for (size_t i = 0; i < secret_count && !error; i++)
		error = masks_add_secret(secrets[i].value, secrets[i].placeholder);
	return error;
}

// A file that is missing, empty or unfit is taken to be in the middle of a change, and the old value stays.
static void read_again(struct secret *secret)
{
	SCOPED_BUFFER struct buffer value = {0};
	SCOPED_FD int fd = open(secret->file, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	void *room = fd < 0 ? NULL : buffer_extend(&value, 2 * SECRET_MAX);
	ssize_t got = room ? read(fd, room, value.length) : -1;
	if (got <= 0)
		return;
	buffer_truncate(&value, (size_t)got);
	if (secret_trim(&value) || strcmp(value.data, secret->value) == 0)
		return;
	SCOPED_MEM char *fresh = mem_strdup(value.data);
	if (!fresh || masks_add_secret(fresh, secret->placeholder) < 0)
		return;
	mem_free(secret->value);
	secret->value = TAKE(fresh);
}

int secret_swap_start(struct secret_swap *swap, const struct passage *passage, bool over_tls)
{
	swap->substitutions = mem_alloc_array(secret_count, sizeof(*swap->substitutions));
	swap->names = mem_alloc_array(secret_count, sizeof(*swap->names));
	if (!swap->substitutions || !swap->names)
		return -ENOMEM;
	for (size_t i = 0; i < secret_count; i++) {
		struct secret *secret = &secrets[i];
		if (!secret_is_for(secret, &passage->target) || !(over_tls || secret->plaintext))
			continue;
		if (secret->file)
			read_again(secret);
		swap->names[swap->count] = secret->name;
		swap->substitutions[swap->count++] = (struct substitution){
			.from = span_of_text(secret->placeholder), .to = span_of_text(secret->value)};
	}
	return 0;
}

static void add_swapped(struct secret_swap *swap, struct span text, struct buffer *out)
{
	substitute(swap->substitutions, swap->count, text, false, SWAPPED_HEAD_MAX, out);
}

// False, with nothing added, unless these are Basic credentials that hold a placeholder.
static bool add_credentials(struct secret_swap *swap, const struct http_field *field, struct buffer *out)
{
	SCOPED_BUFFER struct buffer plain = {0};
	SCOPED_BUFFER struct buffer swapped = {0};
	if (!span_starts(field->value, BASIC_SCHEME))
		return false;
	struct span encoded = span_from(field->value, strlen(BASIC_SCHEME));
	if (!base64_decode(encoded, &plain))
		return false;
	add_swapped(swap, span_of_buffer(&plain), &swapped);
	if (swapped.length == plain.length && memcmp(buffer_text(&swapped), plain.data, plain.length) == 0)
		return false;

	buffer_add(out, field->line.at, (size_t)(encoded.at - field->line.at));
	size_t start = out->length;
	base64_encode(span_of_buffer(&swapped), out);
	out->failed |= swapped.failed || out->length > SWAPPED_HEAD_MAX;
	if (!out->failed)
		masks_add_credentials(span_from(span_of_buffer(out), start), encoded);
	buffer_add_text(out, "\r\n");
	return true;
}

void secret_swap_add_field(struct secret_swap *swap, const struct http_field *field, struct buffer *out)
{
	if (swap->count && add_credentials(swap, field, out))
		return;
	span_add(out, field->name);
	add_swapped(swap, span_from(field->line, field->name.length), out);
}

void secret_swap_report(const struct secret_swap *swap, const struct passage *passage)
{
	for (size_t i = 0; i < swap->count; i++)
		if (swap->substitutions[i].was_used)
			passage_report(passage, REPORT_SECRET, NULL, swap->names[i]);
}

void secret_swap_free(struct secret_swap *swap)
{
	mem_free(swap->substitutions);
	mem_free(swap->names);
}
