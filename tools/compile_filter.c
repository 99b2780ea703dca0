// Runs during the build. Linked with one NAME_rules.c, it prints the C source of `NAME_filter`.
#include <linux/filter.h>
#include <linux/futex.h>
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "platform/lockdown/rules.h"

#ifndef MADV_GUARD_INSTALL
#define MADV_GUARD_INSTALL 102
#define MADV_GUARD_REMOVE 103
#endif

static const struct filter_rule common_rules[] = {
#include "platform/lockdown/common.def"
};

// The sanitizers' runtime makes these calls when a thread starts and when it reports. It copes with a
// refusal, so what the tests try is forbidden in that build too.
// clang-format off
static const struct filter_rule sanitizer_rules[] = {
	REFUSE(open, EACCES),
	REFUSE(openat, EACCES),
	REFUSE(readlink, EACCES),
	REFUSE(stat, EACCES),
	REFUSE(newfstatat, EACCES),
	ALLOW_IF(ioctl, ARG_IS(1, TCGETS)),
	REFUSE(prctl, EINVAL),
	ALLOW(sched_getaffinity),
	ALLOW(pipe),
	ALLOW(nanosleep),
	ALLOW(getrlimit),
};
// clang-format on

static void check(int result, const char *what)
{
	if (result >= 0)
		return;
	fprintf(stderr, "compile_filter: %s: %s\n", what, strerror(-result));
	exit(EXIT_FAILURE);
}

// Given two rules for one call of which either has no condition, libseccomp would silently keep just one.
static bool clashes(const struct filter_rule *rule, const struct filter_rule *others, size_t count)
{
	for (const struct filter_rule *other = others; other < others + count; other++) {
		if (other->number == rule->number && !(other->conditions[0].mask && rule->conditions[0].mask))
			return true;
	}
	return false;
}

static void add_rule(scmp_filter_ctx context, const struct filter_rule *rule)
{
	struct scmp_arg_cmp comparisons[FILTER_MAX_CONDITIONS];
	unsigned count = 0;
	for (; count < FILTER_MAX_CONDITIONS && rule->conditions[count].mask; count++) {
		const struct filter_condition *condition = &rule->conditions[count];
		comparisons[count] = SCMP_CMP64(condition->argument, SCMP_CMP_MASKED_EQ, condition->mask,
						condition->value);
	}
	uint32_t action = rule->error ? SCMP_ACT_ERRNO(rule->error) : SCMP_ACT_ALLOW;
	check(seccomp_rule_add_exact_array(context, action, rule->number, count, comparisons), rule->name);
}

static void add_rules(scmp_filter_ctx context, bool sanitized)
{
	for (size_t i = 0; i < ARRAY_SIZE(common_rules); i++)
		add_rule(context, &common_rules[i]);
	for (size_t i = 0; i < filter_rule_count; i++) {
		if (clashes(&filter_rules[i], common_rules, ARRAY_SIZE(common_rules)))
			check(-EEXIST, filter_rules[i].name);
		add_rule(context, &filter_rules[i]);
	}
	for (size_t i = 0; sanitized && i < ARRAY_SIZE(sanitizer_rules); i++) {
		if (!sanitizer_rules[i].error ||
		    !clashes(&sanitizer_rules[i], filter_rules, filter_rule_count))
			add_rule(context, &sanitizer_rules[i]);
	}
}

static void print_program(scmp_filter_ctx context, const char *name)
{
	FILE *program = tmpfile();
	check(program ? seccomp_export_bpf(context, fileno(program)) : -errno, "export");
	rewind(program);

	printf("#include \"platform/lockdown/filter.h\"\n\n");
	printf("static const struct sock_filter instructions[] = {\n");
	for (struct sock_filter step; fread(&step, sizeof step, 1, program) == 1;)
		printf("\t{%#x, %u, %u, %#x},\n", step.code, step.jt, step.jf, step.k);
	printf("};\n\nconst struct filter %s_filter = {instructions, ARRAY_SIZE(instructions)};\n", name);
	fclose(program);
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		fprintf(stderr, "usage: compile_filter NAME [sanitized]\n");
		return EXIT_FAILURE;
	}
	// The result must not depend on what the building machine's kernel offers.
	check(seccomp_api_set(3), "API level");
	scmp_filter_ctx context = seccomp_init(SCMP_ACT_TRAP);
	check(context ? 0 : -ENOMEM, "start");
	check(seccomp_attr_set(context, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS), "architecture");
	check(seccomp_attr_set(context, SCMP_FLTATR_CTL_OPTIMIZE, 2), "binary search");
	add_rules(context, argc > 2);
	print_program(context, argv[1]);
	seccomp_release(context);
	return fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
}
