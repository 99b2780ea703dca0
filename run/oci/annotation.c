#include "run/oci/annotation.h"

#include <string.h>

#include "gofer/net/base64.h"
#include "policy/container.h"
#include "policy/document.h"
#include "policy/parse.h"
#include "policy/text_file.h"
#include "policy/variables.h"

#define NOT_FOR_CONTAINERS "this key cannot be used in a container's policy"

// Whatever the parser learns later stays refused until it is listed here.
static const char *const top_keys[] = {"version", "files", "network", "secrets", "limits", "on_deny", NULL};
static const char *const file_keys[] = {"deny", "undeny", "protect", "unprotect", NULL};
static const char *const network_keys[] = {"allow",   "deny", "private", "hosts", "dns",
					   "publish", "rate", "upload",  NULL};
static const char *const secret_keys[] = {"hosts", "env", "plaintext", "placeholder", NULL};

static void admit_only(struct field object, const char *const *keys)
{
	const char *name;
	json_t *value;
	json_object_foreach(field_object(object), name, value)
	{
		SCOPED_BUFFER struct buffer admitted = {0};
		const char *const *key = keys;
		for (; *key && strcmp(*key, name) != 0; key++)
			buffer_printf(&admitted, "%s%s", key == keys ? "" : ", ", *key);
		if (!*key)
			field_refuse(field_member(object, name), NOT_FOR_CONTAINERS "; here it takes %s",
				     buffer_text(&admitted));
	}
}

static void check_keys(struct field policy)
{
	struct field network = field_member(policy, "network"), secrets = field_member(policy, "secrets");
	admit_only(policy, top_keys);
	admit_only(field_member(policy, "files"), file_keys);
	admit_only(network, network_keys);
	struct field denied = field_member(network, "deny");
	for (size_t i = 0; i < field_count(denied); i++)
		if (field_text(field_item(denied, i))[0] == '@')
			field_refuse(field_item(denied, i), "a container's policy cannot name a file");
	const char *name;
	json_t *value;
	json_object_foreach(field_object(secrets), name, value)
	{
		admit_only(field_member(secrets, name), secret_keys);
	}
}

// Base64 gets past a command line that is split at commas and quotes, as podman's is.
static void read_text(struct field field, struct buffer *out)
{
	const char *given = field_text(field);
	if (strchr(given, '{'))
		buffer_add_text(out, given);
	else if (!base64_decode(span_of_text(given), out))
		field_refuse(field, "expected the text of a policy, as it is or in base64 on one line");
}

// Reading it as a document blanks its comments, which changes nothing for the parser that comes after.
static void parse_policy(struct field field, struct settings *settings)
{
	struct failure failure;
	struct node root = {0};
	SCOPED_BUFFER struct buffer text = {0};
	read_text(field, &text);
	field_check_memory(field, !text.failed);
	if (field.reading->error)
		return;
	if (text_normalize(&text, &failure) < 0 || document_parse(text.data, &root, &failure) < 0) {
		field_refuse(field, "%s", failure.text);
		return;
	}
	check_keys(field_root(field.reading, root.value, field.path));
	json_decref(root.value);
	const struct caller nobody = {.folder = "/", .home = "/root"};
	struct source source = {settings, &nobody, "/", field.path, .failure = field.reading->failure};
	if (!field.reading->error)
		field.reading->error = policy_text_parse(&source, text.data);
}

// All containers of a pod get the same list, so a port can only be opened for whichever listens on it.
static void check_published(struct field field, const struct network_policy *network)
{
	for (size_t i = 0; i < network->published_count; i++) {
		const struct published_port *port = &network->published[i];
		if (!address_is_unspecified(&port->outside.address) || port->outside.port != port->inside)
			field_refuse(field,
				     "network.publish: in a container, write \"0.0.0.0:%u:%u\"; its engine "
				     "maps ports",
				     port->inside, port->inside);
	}
}

static void drop_absent_secrets(struct network_policy *network, char *const *environment)
{
	size_t kept = 0;
	for (size_t i = 0; i < network->secret_count; i++) {
		if (variables_get(environment, network->secrets[i].variable))
			network->secrets[kept++] = network->secrets[i];
		else
			secret_free(&network->secrets[i]);
	}
	network->secret_count = kept;
}

void annotation_parse(struct field annotations, char *const *environment, struct settings *settings)
{
	const char *name;
	json_t *value;
	json_object_foreach(field_object(annotations), name, value)
	{
		struct field field = field_member(annotations, name);
		field_text(field);
		if (strcmp(name, POLICY_ANNOTATION) == 0) {
			settings->container->has_policy = true;
			parse_policy(field, settings);
			check_published(field, &settings->network);
		} else if (strncasecmp(name, ANNOTATION_PREFIX, strlen(ANNOTATION_PREFIX)) == 0) {
			field_refuse(field, "unknown annotation; did you mean \"" POLICY_ANNOTATION "\"?");
		}
	}
	drop_absent_secrets(&settings->network, environment);
}

int annotation_copy_secrets(const struct settings *settings, const struct strings *variables,
			    struct strings *out)
{
	int error = 0;
	for (size_t i = 0; error == 0 && i < settings->network.secret_count; i++) {
		const char *name = settings->network.secrets[i].variable;
		error = variables_set(out, name, variables_get(variables->items, name));
	}
	return error;
}

void annotation_hide_secrets(const struct settings *settings, struct strings *variables)
{
	for (size_t i = 0; i < settings->network.secret_count; i++) {
		variables_remove(variables, settings->network.secrets[i].name);
		variables_remove(variables, settings->network.secrets[i].variable);
	}
}
