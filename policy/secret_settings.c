// The secrets.* keys and --secret. No message here repeats a text that could be a value put in the wrong
// place.
#include <ctype.h>
#include <string.h>

#include "base/alloc.h"
#include "base/array.h"
#include "policy/network_settings.h"

#define SCOPED_SECRET __attribute__((cleanup(secret_free)))

enum {
	FIELD_HOSTS,
	FIELD_ENV,
	FIELD_FILE,
	FIELD_PLAINTEXT,
	FIELD_PLACEHOLDER,
};

static int check_name(const struct source *source, const char *name)
{
	const char *letter = name;
	while (isalnum((unsigned char)*letter) || *letter == '_')
		letter++;
	if (*letter || letter == name)
		return refuse(source->failure, "expected the name of a variable, in letters, digits and _; a "
					       "secret's value is never written in a flag or a policy");
	return 0;
}

static struct secret *find_secret(const struct network_policy *network, const char *name)
{
	for (size_t i = 0; i < network->secret_count; i++)
		if (strcmp(network->secrets[i].name, name) == 0)
			return &network->secrets[i];
	return NULL;
}

static int add_host(const struct source *source, struct secret *secret, const char *text)
{
	struct host_rule host;
	const char *problem = host_rule_parse(text, &host);
	if (problem)
		return refuse(source->failure, "a host of %s: %s", secret->name, problem);
	if (array_append(secret->hosts, secret->host_count, host) < 0)
		return out_of_memory(source->failure);
	return settings_count_value(source);
}

// Takes over what `secret` holds, unless it fails.
static int put_secret(const struct source *source, struct secret *secret)
{
	struct network_policy *network = &source->settings->network;
	struct secret *old = find_secret(network, secret->name);
	if (old) {
		secret_free(old);
		*old = *secret;
	} else if (array_append(network->secrets, network->secret_count, *secret) < 0) {
		return out_of_memory(source->failure);
	}
	*secret = (struct secret){0};
	return 0;
}

int settings_add_secret_flag(const struct source *source, const char *text)
{
	size_t length = strcspn(text, "@");
	if (!text[length])
		return refuse(source->failure, "expected NAME@HOST[:PORT], where $NAME holds the value");
	SCOPED_SECRET struct secret secret = {mem_strndup(text, length),
					      .variable = mem_strndup(text, length)};
	if (!secret.name || !secret.variable)
		return out_of_memory(source->failure);
	struct secret *known = find_secret(&source->settings->network, secret.name);
	int error = check_name(source, secret.name);
	if (error == 0)
		error = add_host(source, known ? known : &secret, text + length + 1);
	return error < 0 || known ? error : put_secret(source, &secret);
}

static int set_origin(const struct source *source, struct secret *secret, const struct field_value *values)
{
	const char *variable = values[FIELD_ENV].text, *file = values[FIELD_FILE].text;
	if (!variable == !file)
		return refuse(source->failure, "give either \"env\" or \"file\"");
	if (file)
		return source_expand_path(source, file, &secret->file);
	secret->variable = mem_strdup(variable);
	return secret->variable ? check_name(source, variable) : out_of_memory(source->failure);
}

static int set_placeholder(const struct source *source, struct secret *secret, const char *text)
{
	SCOPED_BUFFER struct buffer copy = {0};
	buffer_add_text(&copy, text);
	const char *problem = copy.failed ? NULL : secret_trim(&copy);
	if (problem)
		return refuse(source->failure, "the placeholder %s", problem);
	secret->placeholder = copy.failed ? NULL : mem_strdup(copy.data);
	return secret->placeholder ? 0 : out_of_memory(source->failure);
}

int settings_add_secret(const struct source *source, const char *name, const struct field_value *values)
{
	const struct strings *hosts = &values[FIELD_HOSTS].list;
	SCOPED_SECRET struct secret secret = {mem_strdup(name), .plaintext = values[FIELD_PLAINTEXT].flag};
	int error = secret.name ? check_name(source, name) : out_of_memory(source->failure);
	if (error == 0 && hosts->count == 0)
		return refuse(source->failure, "\"hosts\" is empty, so the secret could go nowhere");
	for (size_t i = 0; error == 0 && i < hosts->count; i++)
		error = add_host(source, &secret, hosts->items[i]);
	if (error == 0)
		error = set_origin(source, &secret, values);
	if (error == 0 && values[FIELD_PLACEHOLDER].text)
		error = set_placeholder(source, &secret, values[FIELD_PLACEHOLDER].text);
	return error < 0 ? error : put_secret(source, &secret);
}

int network_allow_secret_hosts(struct network_policy *network)
{
	for (size_t i = 0; i < network->secret_count; i++) {
		const struct secret *secret = &network->secrets[i];
		for (size_t j = 0; j < secret->host_count; j++) {
			struct allow_rule rule = {secret->hosts[j], .origin = RULE_SECRET};
			if (array_append(network->allow, network->allow_count, rule) < 0)
				return -ENOMEM;
		}
	}
	return 0;
}
