#include "run/oci/labels.h"

#include <string.h>

#include "base/escape.h"
#include "run/oci/journal.h"

static void warn(const char *kind, const char *name)
{
	if (name && *name)
		journal_warning("the %s %s is not applied in a sandbox", kind, escaped(name).text);
}

static const char *text_of(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

void labels_warn(const char *profile, const char *label)
{
	if (profile && strcmp(profile, "unconfined") != 0)
		warn("AppArmor profile", profile);
	warn("SELinux label", label);
}

void labels_warn_of_process(const json_t *process)
{
	labels_warn(text_of(process, "apparmorProfile"), text_of(process, "selinuxLabel"));
}

void labels_warn_of_bundle(const json_t *document)
{
	labels_warn_of_process(json_object_get(document, "process"));
	warn("SELinux mount label", text_of(json_object_get(document, "linux"), "mountLabel"));
}
