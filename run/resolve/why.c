#include "run/resolve/why.h"

#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/text.h"
#include "gofer/fs/guard/look.h"
#include "gofer/fs/guard/survey.h"
#include "policy/file_rules.h"
#include "policy/path.h"
#include "run/changes/protection.h"
#include "run/resolve/walk.h"

static void name_grant(const struct question *question, const struct grant *grant, struct buffer *out)
{
	const struct settings *settings = question->settings;
	static const char *const keys[] = {
		[PATH_READ] = "read", [PATH_STAGE] = "stage", [PATH_WRITE] = "write"};
	enum path_use use = grant->access == GRANT_WRITE   ? PATH_WRITE
			    : grant->access == GRANT_STAGE ? PATH_STAGE
							   : PATH_READ;
	for (size_t i = 0; i < settings->path_count; i++) {
		const struct path_request *request = &settings->paths[i];
		if (!request->is_placed || request->use != use || strcmp(request->path, grant->path) != 0)
			continue;
		buffer_printf(out, "files.%s %s (%s)",
			      grant->role == GRANT_HOME     ? "home"
			      : grant->role == GRANT_SYSTEM ? "rootfs"
							    : keys[use],
			      escaped(grant->path).text, request->origin);
		return;
	}
	const char *folder = question->caller->folder;
	buffer_printf(out, "the default, read-only view of %s%s",
		      folder && strcmp(folder, grant->path) == 0 ? "the current folder " : "",
		      escaped(grant->path).text);
}

// Whether a denial or a protection stands in the way.
static bool explain_rule(const struct file_policy *files, const char *host, bool reaches_host,
			 struct buffer *out)
{
	struct stat status;
	bool is_folder = lstat(host, &status) == 0 && S_ISDIR(status.st_mode);
	struct file_rule denial = file_rule_denying(files, host, is_folder);
	struct file_rule rule =
		denial.text || !reaches_host ? denial : file_rule_protecting(files, host, is_folder);
	if (!rule.text)
		return false;
	buffer_printf(out, "%s %s%s %s", denial.text ? "refused by" : "held for review by",
		      rule.is_built_in ? "the built-in " : "", denial.text ? "files.deny" : "files.protect",
		      escaped(rule.text).text);
	if (rule.is_built_in)
		buffer_printf(out, "; add %s %s", denial.text ? "--undeny-path" : "--unprotect",
			      escaped(host).text);
	return true;
}

// Whether the change would be held for git's sake, or for that of something that leads there.
static bool explain_guard(const struct question *question, const struct grant *grant, const char *host,
			  struct buffer *out)
{
	struct file_policy files = question->policy->files;
	files.home = (char *)question->caller->home;
	SCOPED_GUARDS struct guards guards = protection_guards(&files);
	out->failed |= survey_above(&guards, host) < 0 ||
		       survey_tree(&guards, grant->path, (struct survey_plan){.folders = SURVEY_FOLDERS}) < 0;
	bool is_folder = S_ISDIR(look_type(&guards, host));
	enum git_role role = is_folder ? GIT_PLAIN : look_git_role(&guards, host);
	if (role != GIT_HOOK && !guards_cover(&guards, host, is_folder ? S_IFDIR : S_IFREG)) {
		buffer_add_text(out, role ? "as far as it makes git run nothing, " : "");
		return false;
	}
	buffer_printf(out, "held for review, since %s; add --unprotect %s",
		      role == GIT_HOOK ? "git would run or obey it"
				       : "a symlink or a setting of git's leads there",
		      escaped(host).text);
	return true;
}

static bool explain_grant(const struct question *question, const struct view_entry *entry, const char *host,
			  bool write, struct buffer *out)
{
	const struct file_policy *files = &question->policy->files;
	const struct grant *grant = &files->grants[entry->grant];
	enum grant_access access = entry->writable ? file_policy_access(files, grant, host) : GRANT_READ;
	bool reaches_host = write && access == GRANT_WRITE;
	if (explain_rule(files, host, reaches_host, out) ||
	    (reaches_host && explain_guard(question, grant, host, out)))
		return false;
	bool allowed = !write || access != GRANT_READ;
	buffer_add_text(out, allowed ? "granted by " : "read-only under ");
	name_grant(question, !allowed && entry->writable ? file_policy_deepest(files, host) : grant, out);
	if (!allowed)
		buffer_printf(out, "; add --write %s", escaped(host).text);
	return allowed;
}

// Whoever asks about something that the host has there wants to know whether that is within reach.
static bool explain_scratch(const struct view_entry *entry, const char *path, bool write, struct buffer *out)
{
	const char *rest = path_below(path, entry->at);
	SCOPED_MEM char *top = mem_strndup(path, (size_t)(rest - path) + strcspn(rest, "/"));
	SCOPED_WALK struct walk outside = {0};
	bool is_hidden = *rest && (!write || !top || walk_host(top, &outside) == 0);
	buffer_printf(out, "%s is a private folder that starts empty and never reaches the host",
		      escaped(entry->at).text);
	if (is_hidden)
		buffer_printf(out, "; for the host's, add --%s %s", write ? "write" : "read",
			      escaped(path).text);
	return !is_hidden;
}

static bool explain_path(const struct question *question, const char *path, bool write, struct buffer *out)
{
	const struct view *view = &question->policy->workload.view;
	const struct view_entry *entry = view_find(view, path);
	char host[PATH_MAX];
	if (view_host_path(question->policy, path, host))
		return explain_grant(question, entry, host, write, out);
	if (entry && entry->kind == VIEW_SCRATCH)
		return explain_scratch(entry, path, write, out);
	if (entry && (entry->is_folder || strcmp(entry->at, path) == 0)) {
		buffer_printf(out, "%s is the sandbox's own, not the host's", escaped(entry->at).text);
		return !write || entry->kind == VIEW_DEV;
	}
	bool leads_on = view_leads_through(view, path);
	buffer_printf(out, "no grant covers it%s; add --%s %s",
		      leads_on ? ", so it lists only what is granted below it" : "", write ? "write" : "read",
		      escaped(path).text);
	return false;
}

static int conclude(bool allowed, const char *action, const char *target, const struct buffer *reason,
		    struct buffer *out)
{
	buffer_printf(out, "%s: %s %s: %s\n", allowed ? "allowed" : "denied", action, escaped(target).text,
		      buffer_text(reason));
	out->failed |= reason->failed;
	return allowed;
}

int why_path(const struct question *question, bool write, struct buffer *out, struct failure *failure)
{
	const char *folder =
		question->settings->folder ? question->settings->folder : question->caller->folder;
	struct source source = {.caller = question->caller, .folder = folder, .failure = failure};
	SCOPED_MEM char *path = NULL;
	int error = source_expand_path(&source, question->target, &path);
	if (error < 0)
		return error;
	SCOPED_WALK struct walk walk = {0};
	error = walk_view(question->policy, path, &walk);
	if (error < 0 && error != -ENOENT && error != -ENOTDIR && error != -EACCES)
		return refuse(failure, "%s: %s", escaped(path).text, strerror(-error));
	SCOPED_BUFFER struct buffer reason = {0};
	return conclude(explain_path(question, walk.path, write, &reason), write ? "write" : "read",
			walk.path, &reason, out);
}

static int parse_target(const char *text, struct host_rule *out, struct failure *failure)
{
	const char *scheme_end = strstr(text, "://");
	const char *host = scheme_end ? scheme_end + strlen("://") : text;
	SCOPED_MEM char *authority = mem_strndup(host, scheme_end ? strcspn(host, "/?#") : strlen(host));
	if (!authority)
		return out_of_memory(failure);
	const char *problem = host_rule_parse(authority, out);
	if (!problem && (out->kind == HOST_SUBDOMAINS || strchr(authority, '/')))
		problem = "name one host, not a range of them";
	if (problem)
		return refuse(failure, "policy why: \"%s\": %s", escaped(text).text, problem);
	if (!out->port)
		out->port = text_starts_with(text, "http://") ? HTTP_PORT : HTTPS_PORT;
	return 0;
}

static bool explain_connection(const struct network_policy *network, const struct host_rule *target,
			       const char *text, struct buffer *out)
{
	bool by_name = target->kind == HOST_NAME;
	if (host_rule_is_loopback(target)) {
		buffer_printf(out,
			      "loopback inside is the sandbox's own; for the host's, add --add-host NAME=%s "
			      "--allow NAME:%u",
			      by_name ? "127.0.0.1" : address_text(&target->address).text, target->port);
		return false;
	}
	const struct ip_address *pin = by_name ? network_pinned_address(network, &target->name) : NULL;
	struct host_rule dialled = pin ? host_at(pin, target->port) : *target;
	const char *denial = deny_list_find(&network->deny, target);
	if (denial || (denial = deny_list_find(&network->deny, &dialled))) {
		buffer_printf(out, "network.deny has %s", denial);
		return false;
	}
	const struct allow_rule *rule = network_rule_for(network, target);
	if (!rule) {
		buffer_printf(out, "no rule in network.allow covers it; add --allow %s", text);
		return false;
	}
	static const char *const keys[] = {[RULE_ALLOW] = "network.allow",
					   [RULE_PRIVATE] = "network.private",
					   [RULE_SECRET] = "a secret for"};
	buffer_printf(out, "granted by %s ", keys[rule->origin]);
	if (network_limits_requests(network, target))
		network_describe_limits(network, target, out);
	else
		host_rule_format(&rule->host, out);
	if (pin)
		buffer_printf(out, ", pinned to %s by network.hosts", address_text(pin).text);
	else if (by_name)
		buffer_printf(out, ", if it resolves to a public%s address",
			      rule->origin == RULE_PRIVATE ? " or private" : "");
	return true;
}

int why_connect(const struct question *question, struct buffer *out, struct failure *failure)
{
	struct host_rule target;
	int error = parse_target(question->target, &target, failure);
	if (error < 0)
		return error;
	SCOPED_BUFFER struct buffer text = {0};
	SCOPED_BUFFER struct buffer reason = {0};
	host_rule_format(&target, &text);
	bool allowed = explain_connection(&question->policy->network, &target, buffer_text(&text), &reason);
	return conclude(allowed, "connect", buffer_text(&text), &reason, out);
}
