// The network policy on its way to the net gofer.
#include <string.h>

#include "base/alloc.h"
#include "base/array.h"
#include "policy/network.h"

// An empty text stands for NULL.
static void add_optional(struct buffer *out, const char *text)
{
	buffer_add_string(out, text ? text : "");
}

static void add_hosts(struct buffer *out, const struct host_rule *hosts, size_t count)
{
	buffer_add_u32(out, (uint32_t)count);
	for (size_t i = 0; i < count; i++)
		buffer_add_string(out, host_rule_text(&hosts[i]).text);
}

static void add_rule(struct buffer *out, const struct allow_rule *rule)
{
	buffer_add_string(out, host_rule_text(&rule->host).text);
	buffer_add_u8(out, rule->origin);
	buffer_add_u8(out, rule->has_methods);
	buffer_add_u8(out, rule->has_paths);
	strings_encode(&rule->methods, out);
	strings_encode(&rule->paths, out);
}

static void add_secret(struct buffer *out, const struct secret *secret)
{
	add_optional(out, secret->name);
	add_optional(out, secret->file);
	add_optional(out, secret->placeholder);
	add_optional(out, secret->value);
	buffer_add_u8(out, secret->plaintext);
	add_hosts(out, secret->hosts, secret->host_count);
}

static void add_cap(struct buffer *out, const struct byte_cap *cap)
{
	buffer_add_u8(out, cap->is_set);
	buffer_add_u64(out, cap->bytes);
}

void network_policy_encode(const struct network_policy *policy, struct buffer *out)
{
	buffer_add_u32(out, (uint32_t)policy->allow_count);
	for (size_t i = 0; i < policy->allow_count; i++)
		add_rule(out, &policy->allow[i]);
	buffer_add_u32(out, (uint32_t)policy->secret_count);
	for (size_t i = 0; i < policy->secret_count; i++)
		add_secret(out, &policy->secrets[i]);
	buffer_add_u32(out, (uint32_t)policy->pin_count);
	for (size_t i = 0; i < policy->pin_count; i++) {
		buffer_add_string(out, policy->pins[i].name.text);
		buffer_add(out, &policy->pins[i].address, sizeof(struct ip_address));
	}
	buffer_add_blob(out, policy->resolvers, policy->resolver_count * sizeof(*policy->resolvers));
	buffer_add_blob(out, policy->published, policy->published_count * sizeof(*policy->published));
	strings_encode(&policy->sockets, out);
	buffer_add_u8(out, policy->share);
	buffer_add_u8(out, policy->may_bind_reserved);
	add_cap(out, &policy->rate);
	add_cap(out, &policy->upload);

	buffer_add_blob(out, buffer_text(&policy->deny.rules), policy->deny.rules.length);
	buffer_add(out, policy->deny.has_prefix, sizeof(policy->deny.has_prefix));
	add_optional(out, policy->proxy.server.port ? host_rule_text(&policy->proxy.server).text : NULL);
	add_optional(out, policy->proxy.credentials);
	add_hosts(out, policy->proxy.exceptions, policy->proxy.exception_count);
	buffer_add_blob(out, buffer_text(&policy->trusted), policy->trusted.length);
	add_optional(out, policy->system_bundle);
	out->failed |= policy->deny.rules.failed || policy->trusted.failed;
}

// As with a cursor, a failure sticks, and whatever was read can be freed.
struct decoder {
	struct cursor *cursor;
	int error;
};

static void note(struct decoder *decoder, int result)
{
	if (result < 0 && !decoder->error)
		decoder->error = result;
	decoder->cursor->failed |= result < 0;
}

// Counts down the items of a list, until something fails.
#define for_each_item(decoder) \
	for (uint32_t left = cursor_u32((decoder)->cursor); left > 0 && !(decoder)->cursor->failed; left--)

static char *take_optional(struct decoder *decoder)
{
	const char *text = cursor_string(decoder->cursor);
	char *copy = *text ? mem_strdup(text) : NULL;
	note(decoder, *text && !copy ? -ENOMEM : 0);
	return copy;
}

static struct host_rule parse_host(struct decoder *decoder, const char *text)
{
	struct host_rule host = {0};
	note(decoder, host_rule_parse(text, &host) ? -EPROTO : 0);
	return host;
}

static void take_hosts(struct decoder *decoder, struct host_rule **hosts, size_t *count)
{
	for_each_item(decoder) {
		struct host_rule host = parse_host(decoder, cursor_string(decoder->cursor));
		note(decoder, array_append(*hosts, *count, host));
	}
}

static void take_rule(struct decoder *decoder, struct network_policy *policy)
{
	struct allow_rule rule = {.host = parse_host(decoder, cursor_string(decoder->cursor))};
	rule.origin = cursor_u8(decoder->cursor);
	rule.has_methods = cursor_u8(decoder->cursor);
	rule.has_paths = cursor_u8(decoder->cursor);
	note(decoder, strings_decode(decoder->cursor, &rule.methods));
	note(decoder, strings_decode(decoder->cursor, &rule.paths));
	if (array_append(policy->allow, policy->allow_count, rule) < 0) {
		allow_rule_free(&rule);
		note(decoder, -ENOMEM);
	}
}

static void take_secret(struct decoder *decoder, struct network_policy *policy)
{
	struct secret secret = {.name = take_optional(decoder)};
	secret.file = take_optional(decoder);
	secret.placeholder = take_optional(decoder);
	secret.value = take_optional(decoder);
	secret.plaintext = cursor_u8(decoder->cursor);
	take_hosts(decoder, &secret.hosts, &secret.host_count);
	if (array_append(policy->secrets, policy->secret_count, secret) < 0) {
		secret_free(&secret);
		note(decoder, -ENOMEM);
	}
}

static void take_pin(struct decoder *decoder, struct network_policy *policy)
{
	struct host_pin pin = {0};
	const char *name = cursor_string(decoder->cursor);
	note(decoder, hostname_parse(name, strlen(name), &pin.name) ? 0 : -EPROTO);
	cursor_copy(decoder->cursor, &pin.address, sizeof(pin.address));
	note(decoder, array_append(policy->pins, policy->pin_count, pin));
}

// For items that any bytes make valid.
static void *take_array(struct decoder *decoder, size_t item_size, size_t *count)
{
	struct cursor blob = cursor_blob(decoder->cursor);
	void *items = blob.left ? mem_copy(blob.at, blob.left) : NULL;
	note(decoder, blob.left && !items ? -ENOMEM : 0);
	*count = items ? blob.left / item_size : 0;
	return items;
}

static void take_bytes(struct decoder *decoder, struct buffer *out)
{
	struct cursor blob = cursor_blob(decoder->cursor);
	if (blob.left)
		buffer_add(out, blob.at, blob.left);
	note(decoder, out->failed ? -ENOMEM : 0);
}

static void take_cap(struct decoder *decoder, struct byte_cap *cap)
{
	cap->is_set = cursor_u8(decoder->cursor);
	cap->bytes = cursor_u64(decoder->cursor);
}

static void take_deny_list(struct decoder *decoder, struct deny_list *list)
{
	take_bytes(decoder, &list->rules);
	for (size_t i = 0; i < ARRAY_SIZE(list->has_prefix); i++)
		list->has_prefix[i] = cursor_u8(decoder->cursor);
	note(decoder, deny_list_index(list));
}

static void take_proxy(struct decoder *decoder, struct proxy *proxy)
{
	const char *server = cursor_string(decoder->cursor);
	if (*server)
		proxy->server = parse_host(decoder, server);
	proxy->credentials = take_optional(decoder);
	take_hosts(decoder, &proxy->exceptions, &proxy->exception_count);
}

int network_policy_decode(struct cursor *cursor, struct network_policy *out)
{
	struct network_policy policy = {0};
	struct decoder decoder = {cursor, 0};
	for_each_item(&decoder)
		take_rule(&decoder, &policy);
	for_each_item(&decoder)
		take_secret(&decoder, &policy);
	for_each_item(&decoder)
		take_pin(&decoder, &policy);
	policy.resolvers = take_array(&decoder, sizeof(*policy.resolvers), &policy.resolver_count);
	policy.published = take_array(&decoder, sizeof(*policy.published), &policy.published_count);
	note(&decoder, strings_decode(cursor, &policy.sockets));
	policy.share = cursor_u8(cursor);
	policy.may_bind_reserved = cursor_u8(cursor);
	cursor->failed |= policy.share > SHARE_ALL;
	take_cap(&decoder, &policy.rate);
	take_cap(&decoder, &policy.upload);
	take_deny_list(&decoder, &policy.deny);
	take_proxy(&decoder, &policy.proxy);
	take_bytes(&decoder, &policy.trusted);
	policy.system_bundle = take_optional(&decoder);

	note(&decoder, cursor->failed ? -EPROTO : 0);
	if (decoder.error)
		network_policy_free(&policy);
	else
		*out = policy;
	return decoder.error;
}
