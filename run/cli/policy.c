#include <string.h>

#include "base/escape.h"
#include "base/log.h"
#include "policy/flags.h"
#include "policy/import.h"
#include "policy/parse.h"
#include "policy/print.h"
#include "policy/schema.h"
#include "policy/text_file.h"
#include "run/cli/commands.h"
#include "run/resolve/resolve.h"
#include "run/resolve/why.h"

// Each gives the exit status, or a negative errno.
static int check(char *const *words, const struct caller *caller, struct buffer *out, struct failure *failure)
{
	if (!words[0] || words[1])
		return refuse(failure, "usage: sentryrun policy check FILE");
	SCOPED_SETTINGS struct settings settings = {0};
	SCOPED_POLICY struct policy policy = {0};
	struct source source = {
		.settings = &settings, .caller = caller, .folder = caller->folder, .failure = failure};
	int error = policy_file_load(&source, strcmp(words[0], "-") == 0 ? "/dev/stdin" : words[0]);
	if (error == 0)
		error = policy_resolve(&settings, caller, &policy, failure);
	return error < 0 ? error : policy_print(&settings, &policy, out, failure);
}

static int why(char *const *words, const struct caller *caller, struct buffer *out, struct failure *failure)
{
	SCOPED_SETTINGS struct settings settings = {0};
	SCOPED_POLICY struct policy policy = {0};
	int flag_words = flags_parse(words, caller, &settings, failure);
	if (flag_words < 0)
		return flag_words;
	words += flag_words;
	if (!words[0] || !words[1] || words[2])
		return refuse(failure, "usage: sentryrun policy why [OPTIONS] read|write|connect TARGET");
	int error = policy_resolve(&settings, caller, &policy, failure);
	if (error < 0)
		return error;

	struct question question = {&settings, caller, &policy, words[1]};
	int allowed;
	if (strcmp(words[0], "read") == 0 || strcmp(words[0], "write") == 0)
		allowed = why_path(&question, words[0][0] == 'w', out, failure);
	else if (strcmp(words[0], "connect") == 0)
		allowed = why_connect(&question, out, failure);
	else
		return refuse(failure, "policy why: \"%s\" is not read, write or connect",
			      escaped(words[0]).text);
	return allowed < 0 ? allowed : !allowed;
}

static int import(char *const *words, const struct caller *caller, struct buffer *out,
		  struct failure *failure)
{
	if (!words[0] || words[1])
		return refuse(failure, "usage: sentryrun policy import FILE");
	struct escaped name = escaped(words[0]);
	struct source source = {
		.caller = caller, .folder = caller->folder, .origin = name.text, .failure = failure};
	SCOPED_BUFFER struct buffer text = {0};
	SCOPED_STRINGS struct strings remarks = {0};
	int error = text_file_read(strcmp(words[0], "-") == 0 ? "/dev/stdin" : words[0], &text, failure);
	if (error == 0)
		error = policy_import(&source, text.data ? text.data : (char[]){""}, out, &remarks);
	for (size_t i = 0; error == 0 && i < remarks.count; i++)
		log_notice("%s", remarks.items[i]);
	return error;
}

static int schema(char *const *words, struct buffer *out, struct failure *failure)
{
	if (words[0])
		return refuse(failure, "usage: sentryrun policy schema");
	return policy_schema_print(out) < 0 ? out_of_memory(failure) : 0;
}

bool asks_for_help(char *const *words)
{
	for (; *words; words++)
		if (strcmp(*words, "--help") == 0 || strcmp(*words, "-h") == 0)
			return true;
	return false;
}

int policy_command(const struct invocation *invocation)
{
	if (asks_for_help(invocation->words))
		return help_command(invocation);
	const char *action = invocation->words[0] ? invocation->words[0] : "";
	SCOPED_BUFFER struct buffer out = {0};
	struct failure failure;
	int status;
	if (strcmp(action, "check") == 0)
		status = check(invocation->words + 1, invocation->caller, &out, &failure);
	else if (strcmp(action, "why") == 0)
		status = why(invocation->words + 1, invocation->caller, &out, &failure);
	else if (strcmp(action, "import") == 0)
		status = import(invocation->words + 1, invocation->caller, &out, &failure);
	else if (strcmp(action, "schema") == 0)
		status = schema(invocation->words + 1, &out, &failure);
	else
		status = refuse(&failure, "expected `policy check`, `why`, `import` or `schema`; "
					  "`sentryrun -- policy` runs a program of that name");
	return status < 0 ? report_failure(&failure) : print_result(&out, status);
}
