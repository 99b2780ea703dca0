#include "run/oci/config.h"

#include <limits.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "policy/path.h"
#include "run/oci/annotation.h"
#include "run/oci/mounts.h"
#include "run/oci/profile.h"

static void check_version(struct field version)
{
	const char *text = field_text(version);
	if (strncmp(text, "1.", 2) != 0)
		field_refuse(version, "only version 1 of the specification is supported, not \"%s\"",
			     escaped(text).text);
}

static char *parse_name(struct field field)
{
	const char *name = field_text(field);
	if (strlen(name) > HOST_NAME_MAX)
		field_refuse(field, "it is longer than %d bytes", HOST_NAME_MAX);
	char *copy = *name ? mem_strdup(name) : NULL;
	field_check_memory(field, copy || !*name);
	return copy;
}

static void parse_paths(struct field list, struct strings *out)
{
	if (field_count(list) > SETTINGS_MAX_PATHS)
		field_refuse(list, "it may have at most %d paths", SETTINGS_MAX_PATHS);
	for (size_t i = 0; i < field_count(list); i++) {
		char *path = path_clean("/", field_absolute_path(field_item(list, i)));
		field_check_memory(list, strings_adopt(out, path) == 0);
	}
}

static void parse_container(struct field top, const char *bundle, struct config *out)
{
	struct container *container = out->settings.container;
	struct field root = field_required(top, "root"), path = field_required(root, "path");
	struct field section = field_member(top, "linux");
	const char *text = field_text(path);
	if (!*text)
		field_refuse(path, "it is empty");
	container->root = text[0] == '/' ? mem_strdup(text) : mem_printf("%s/%s", bundle, text);
	field_check_memory(path, container->root != NULL);
	container->root_is_read_only = field_flag(field_member(root, "readonly"));
	container->hostname = parse_name(field_member(top, "hostname"));
	container->domainname = parse_name(field_member(top, "domainname"));
	mounts_parse(field_member(top, "mounts"), bundle, container, &out->shallow_binds);
	parse_paths(field_member(section, "maskedPaths"), &container->masked);
	parse_paths(field_member(section, "readonlyPaths"), &container->read_only);
}

// Some engines list the devices that every container has, and that the Sentry has too.
static bool is_usual_device(struct field device)
{
	static const struct choice usual[] = {
		{"/dev/null", 0x103},    {"/dev/zero", 0x105}, {"/dev/full", 0x107}, {"/dev/random", 0x108},
		{"/dev/urandom", 0x109}, {"/dev/tty", 0x500},  {"/dev/ptmx", 0x502}, {0},
	};
	const struct choice *known = choice_find(usual, field_text(field_required(device, "path")));
	dev_t number =
		makedev(field_id(field_member(device, "major")), field_id(field_member(device, "minor")));
	return known && known->value == number && strcmp(field_text(field_member(device, "type")), "c") == 0;
}

static void refuse_what_a_sandbox_lacks(struct field section)
{
	struct field devices = field_member(section, "devices");
	for (size_t i = 0; i < field_count(devices); i++) {
		struct field device = field_item(devices, i);
		if (!is_usual_device(device))
			field_refuse(device, "the device %s cannot be passed into a sandbox",
				     escaped(field_text(field_member(device, "path"))).text);
	}
	struct field domain = field_member(field_member(section, "personality"), "domain");
	if (domain.value && strcmp(field_text(domain), "LINUX") != 0)
		field_refuse(domain, "only 64-bit programs run in a sandbox");
	field_forbid(field_member(section, "netDevices"), "devices cannot be passed into a sandbox");
	field_forbid(field_member(section, "timeOffsets"), "a sandbox has the host's clocks");
	field_forbid(field_member(section, "intelRdt"),
		     "cache and memory bandwidth classes are not supported");
	field_forbid(field_member(section, "memoryPolicy"), "NUMA policies are not supported");
}

static void parse_top(struct field top, const char *bundle, struct config *out)
{
	struct field section = field_member(top, "linux");
	struct job *job = &out->process.job;
	check_version(field_required(top, "ociVersion"));
	process_parse(field_required(top, "process"), &out->process);
	parse_container(top, bundle, out);
	annotation_parse(field_member(top, "annotations"), job->variables.items, &out->settings);
	resources_parse(section, &out->resources, &out->settings.limits);
	refuse_what_a_sandbox_lacks(section);
	namespaces_parse(section, &out->namespaces);
	profile_compile(field_member(section, "seccomp"), &job->filter);

	field_check_memory(top, annotation_copy_secrets(&out->settings, &job->variables, &out->secrets) == 0);
	annotation_hide_secrets(&out->settings, &job->variables);
	// A volume is for keeping data, and the engine has its own quotas.
	struct limits *limits = &out->settings.limits;
	if (!limits->is_given[LIMIT_DISK])
		limits->value[LIMIT_DISK] = UNLIMITED;
	limits->is_given[LIMIT_DISK] = true;
}

int config_parse(const char *text, const char *bundle, enum config_part part, struct config *out,
		 struct failure *failure)
{
	out->settings.container = mem_alloc(sizeof(struct container));
	if (!out->settings.container)
		return out_of_memory(failure);
	out->document = fields_parse(text, failure);
	struct reading reading = {failure, out->document ? 0 : -EINVAL};
	struct field top = field_root(&reading, out->document, "");
	hooks_parse(field_member(top, "hooks"), &out->hooks);
	if (part == CONFIG_WHOLE)
		parse_top(top, bundle, out);
	if (reading.error < 0)
		failure_prefix(failure, CONFIG_NAME);
	return reading.error;
}

int config_parse_process(const struct config *config, json_t *process, struct oci_process *out,
			 struct failure *failure)
{
	struct reading reading = {failure, 0};
	struct field field = field_root(&reading, process, "process");
	const struct job *first = &config->process.job;
	process_parse(field, out);
	annotation_hide_secrets(&config->settings, &out->job.variables);
	if (first->filter.length > 0)
		buffer_add(&out->job.filter, first->filter.data, first->filter.length);
	field_check_memory(field, !out->job.filter.failed);
	return reading.error;
}

void config_free(struct config *config)
{
	settings_free(&config->settings);
	job_free(&config->process.job);
	strings_free(&config->secrets);
	strings_free(&config->shallow_binds);
	namespaces_free(&config->namespaces);
	resources_free(&config->resources);
	hooks_free(&config->hooks);
	json_decref(TAKE(config->document));
}
