#include "policy/import.h"

#include <string.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "policy/document.h"
#include "policy/glob.h"
#include "policy/json.h"
#include "policy/network.h"
#include "policy/path.h"

struct importer {
	const struct source *source;
	struct strings *remarks;
	json_t *policy;
	const char *key; // of srt's, being read
	unsigned line;
	struct strings denied; // as clean host paths
	bool hides_root, hides_home, hides_folder, denies_every_host, has_host_without_port;
};

// Each function that gives an int gives 0 or a negative errno, and words the failure unless it is -ENOMEM.

static int remark(const struct importer *importer, const char *value, const char *words)
{
	return strings_adopt(importer->remarks, mem_printf("%s:%u: %s%s%s: %s", importer->source->origin,
							   importer->line, escaped(importer->key).text,
							   *value ? " " : "", escaped(value).text, words));
}

static int add(const struct importer *importer, const char *section, const char *key, json_t *item)
{
	return policy_json_append(importer->policy, section, key, item);
}

// A relative path of srt's starts from the folder that it is run in. A final /** adds nothing to a folder.
static char *respell(const char *path)
{
	size_t length = strlen(path);
	if (length > 3 && strcmp(path + length - 3, "/**") == 0)
		length -= 3;
	if (path[0] == '/' || path[0] == '~')
		return mem_strndup(path, length);
	if (length == 1 && path[0] == '.')
		return mem_strdup("${cwd}");
	size_t skipped = length > 2 && strncmp(path, "./", 2) == 0 ? 2 : 0;
	return mem_printf("${cwd}/%.*s", (int)(length - skipped), path + skipped);
}

struct path {
	char *text; // as the policy will have it
	char *host; // what that means here and now
	bool is_glob;
};

static void path_free(struct path *path)
{
	mem_free(path->text);
	mem_free(path->host);
}

static int add_grant(const struct importer *importer, const char *key, const char *text)
{
	return add(importer, "files", key, json_pack("{ss sb}", "path", text, "optional", true));
}

static int deny_reading(struct importer *importer, const struct path *path)
{
	const struct caller *caller = importer->source->caller;
	// Nothing can be granted below a denied folder, so a wide one is left ungranted instead.
	if (path->is_glob || !path_below(caller->home, path->host))
		return strings_add(&importer->denied, path->host) < 0
			       ? -ENOMEM
			       : add(importer, "files", "deny", json_string(path->text));
	importer->hides_home = true;
	importer->hides_root |= strcmp(path->host, caller->home) != 0;
	importer->hides_folder |= caller->folder && path_below(caller->folder, path->host);
	return 0;
}

static int grant(struct importer *importer, const struct path *path, const char *key)
{
	if (path->is_glob)
		return remark(importer, path->text, "left out, since a grant is one file or folder");
	if (path_below(path->host, "/dev") || path_below(path->host, "/proc") ||
	    path_below(path->host, "/sys"))
		return remark(importer, path->text,
			      "left out, since the sandbox has its own /proc, /sys and /dev");
	for (size_t i = 0; i < importer->denied.count; i++)
		if (path_below(path->host, importer->denied.items[i]))
			return remark(importer, path->text, "left out, since a denial beats every grant");
	return add_grant(importer, key, path->text);
}

static int allow_reading(struct importer *importer, const struct path *path)
{
	return grant(importer, path, "read");
}

static int allow_writing(struct importer *importer, const struct path *path)
{
	return grant(importer, path, "write");
}

// Unlike a read-only grant, this holds for a file that does not exist yet.
static int deny_writing(struct importer *importer, const struct path *path)
{
	return add(importer, "files", "protect", json_string(path->text));
}

static int add_socket(struct importer *importer, const struct path *path)
{
	return add(importer, "network", "sockets", json_string(path->text));
}

static int add_host(struct importer *importer, const char *text, const char *key)
{
	struct host_rule rule;
	const char *problem = host_rule_parse(text, &rule);
	if (problem)
		return refuse(importer->source->failure, "\"%s\": %s", escaped(text).text, problem);
	if (host_rule_is_loopback(&rule))
		return remark(importer, text,
			      "left out; to reach the host's loopback, pin a name to it in network.hosts");
	importer->has_host_without_port |= rule.port == 0 && strcmp(key, "allow") == 0;
	return add(importer, "network", key, json_string(text));
}

static int deny_host(struct importer *importer, const char *text)
{
	importer->denies_every_host |= strcmp(text, "*") == 0;
	if (text[0] == '*' && text[1] == ':')
		return remark(importer, text, "has no equal; name the hosts");
	return strcmp(text, "*") == 0 ? 0 : add_host(importer, text, "deny");
}

static int allow_host(struct importer *importer, const char *text)
{
	return importer->denies_every_host ? remark(importer, text, "left out, since deniedDomains has *")
					   : add_host(importer, text, "allow");
}

// Denials come first, since they bear on the rest.
static const struct list_key {
	const char *key;
	int (*take_path)(struct importer *importer, const struct path *path);
	int (*take_text)(struct importer *importer, const char *text);
} list_keys[] = {
	{"filesystem.denyRead", .take_path = deny_reading},
	{"filesystem.denyWrite", .take_path = deny_writing},
	{"filesystem.allowRead", .take_path = allow_reading},
	{"filesystem.allowWrite", .take_path = allow_writing},
	{"network.deniedDomains", .take_text = deny_host},
	{"network.allowedDomains", .take_text = allow_host},
	{"network.allowUnixSockets", .take_path = add_socket},
};

static int take_item(struct importer *importer, const struct list_key *key, const char *text)
{
	if (!text || !*text)
		return refuse(importer->source->failure, "expected a string that is not empty");
	if (key->take_text)
		return key->take_text(importer, text);
	__attribute__((cleanup(path_free))) struct path path = {.text = respell(text)};
	SCOPED_MEM char *expanded = NULL;
	int error = path.text ? source_expand_path(importer->source, path.text, &expanded) : -ENOMEM;
	if (error < 0)
		return error;
	path.host = path_clean("/", expanded);
	path.is_glob = glob_literal_length(path.text) < strlen(path.text);
	return path.host ? key->take_path(importer, &path) : -ENOMEM;
}

static int take_list(struct importer *importer, const struct list_key *key, const struct node *list)
{
	if (!json_is_array(list->value))
		return refuse(importer->source->failure, "expected a list in [ ]");
	int error = 0;
	for (struct node item = {0}; error == 0 && node_next_child(list, &item);) {
		importer->line = item.line;
		error = take_item(importer, key, json_string_value(item.value));
	}
	return error;
}

static bool asks_for_nothing(const json_t *value)
{
	return json_is_false(value) || json_is_null(value) ||
	       (json_is_array(value) && json_array_size(value) == 0) ||
	       (json_is_object(value) && json_object_size(value) == 0);
}

// Takes the setting if it is the wanted key. With none wanted, remarks on it if it is no key at all.
static int take_setting(struct importer *importer, const struct list_key *wanted, const char *section,
			const struct node *node)
{
	SCOPED_MEM char *key = mem_printf("%s%s%s", section, *section ? "." : "", node->key);
	if (!key)
		return -ENOMEM;
	const struct list_key *known = NULL;
	for (size_t i = 0; i < ARRAY_SIZE(list_keys); i++)
		known = strcmp(key, list_keys[i].key) == 0 ? &list_keys[i] : known;
	if (known != wanted || asks_for_nothing(node->value))
		return 0;
	importer->key = key;
	importer->line = node->line;
	int error = known ? take_list(importer, known, node)
			  : remark(importer, "", "has no equal, and is left out");
	if (error < 0 && error != -ENOMEM)
		failure_prefix(importer->source->failure, "%s:%u: %s", importer->source->origin,
			       importer->line, key);
	return error;
}

static int take_settings(struct importer *importer, const struct list_key *wanted, const struct node *root)
{
	int error = 0;
	for (struct node section = {0}; error == 0 && node_next_child(root, &section);) {
		bool is_section =
			strcmp(section.key, "network") == 0 || strcmp(section.key, "filesystem") == 0;
		if (is_section && !json_is_object(section.value))
			return refuse(importer->source->failure, "%s:%u: %s: expected an object in { }",
				      importer->source->origin, section.line, section.key);
		if (!is_section)
			error = take_setting(importer, wanted, "", &section);
		for (struct node member = {0};
		     is_section && error == 0 && node_next_child(&section, &member);)
			error = take_setting(importer, wanted, section.key, &member);
	}
	return error;
}

// Under srt, whatever is not denied can be read.
static int grant_the_rest(const struct importer *importer)
{
	int error = importer->hides_root ? 0 : add(importer, "files", "read", json_string("/"));
	if (error == 0 && !importer->hides_home)
		error = add_grant(importer, "read", "~");
	if (error == 0 && !importer->hides_folder)
		error = add(importer, "files", "read", json_string("${cwd}"));
	if (error == 0 && importer->has_host_without_port)
		error = strings_add(importer->remarks,
				    "a host without a port means ports 80 and 443 here, and any port to srt");
	return error;
}

static int translate(struct importer *importer, struct node root)
{
	// Claude Code keeps these settings under "sandbox".
	const struct node outer = root;
	for (struct node member = {0}; json_is_object(outer.value) && node_next_child(&outer, &member);)
		if (strcmp(member.key, "sandbox") == 0)
			root = member;
	if (json_object_get(root.value, "version") ||
	    (!json_object_get(root.value, "network") && !json_object_get(root.value, "filesystem")))
		return refuse(importer->source->failure,
			      "%s: these are not srt's settings, which have \"network\" or \"filesystem\" "
			      "and no \"version\"",
			      importer->source->origin);
	int error = 0;
	for (size_t i = 0; error == 0 && i <= ARRAY_SIZE(list_keys); i++)
		error = take_settings(importer, i < ARRAY_SIZE(list_keys) ? &list_keys[i] : NULL, &root);
	return error < 0 ? error : grant_the_rest(importer);
}

int policy_import(const struct source *source, char *text, struct buffer *out, struct strings *remarks)
{
	struct node root = {0};
	struct importer importer = {source, remarks, .policy = json_pack("{si}", "version", 1)};
	int error = document_parse(text, &root, source->failure);
	if (error < 0)
		failure_prefix(source->failure, "%s:%u", source->origin, root.line);
	else
		error = translate(&importer, root);
	if (error == 0)
		error = policy_json_print(importer.policy, out);
	json_decref(root.value);
	json_decref(importer.policy);
	strings_free(&importer.denied);
	return error == -ENOMEM ? out_of_memory(source->failure) : error;
}
