// Reads the input as a bundle's config.json, and its process as that of an exec.
#include <string.h>

#include "base/alloc.h"
#include "base/log.h"
#include "policy/text_file.h"
#include "run/oci/config.h"
#include "tests/fuzz/fuzz.h"

// Whoever can set an annotation must get nothing of the host's by it.
static void check_policy_only_narrows(const struct settings *settings)
{
	ASSERT(settings->path_count == 0 && settings->files.own_files.count == 0);
	ASSERT(settings->network.sockets.count == 0 && !settings->has_user);
	for (size_t i = 0; i < settings->network.secret_count; i++)
		ASSERT(!settings->network.secrets[i].file);
}

static void check_accepted(const struct config *config)
{
	const struct container *container = config->settings.container;
	ASSERT(container->root[0] == '/' && config->process.job.command.count > 0);
	for (size_t i = 0; i < container->mount_count; i++) {
		const struct container_mount *mount = &container->mounts[i];
		ASSERT(mount->at[0] == '/' && mount->at[1] && !strstr(mount->at, "/../"));
		ASSERT(mount->kind == CONTAINER_BIND ? mount->source[0] == '/' : !mount->source);
	}
	for (size_t i = 0; i < config->resources.setting_count; i++)
		ASSERT(!strchr(config->resources.settings[i].file, '/'));
	check_policy_only_narrows(&config->settings);

	struct failure failure;
	struct oci_process again = {0};
	ASSERT(config_parse_process(config, json_object_get(config->document, "process"), &again, &failure) ==
	       0);
	ASSERT(again.job.variables.count == config->process.job.variables.count);
	job_free(&again.job);
}

static void parse(const uint8_t *data, size_t size)
{
	struct failure failure = {0};
	SCOPED_CONFIG struct config config = {0};
	SCOPED_BUFFER struct buffer text = {0};
	buffer_add(&text, data, size);
	int error = text_normalize(&text, &failure);
	if (error == 0)
		error = config_parse(buffer_text(&text), "/bundle", CONFIG_WHOLE, &config, &failure);
	if (error != 0)
		ASSERT(failure.text[0] && !strpbrk(failure.text, "\n\r\033"));
	else
		check_accepted(&config);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size == 0)
		return 0;
	size_t held = mem_in_use();
	parse(data, size);
	ASSERT(mem_in_use() == held);
	return 0;
}
