// Reads the input as a policy file, as a file of variables, and as each part of a policy on the wire.
#include <string.h>

#include "base/alloc.h"
#include "base/log.h"
#include "policy/env_file.h"
#include "policy/parse.h"
#include "policy/policy.h"
#include "policy/text_file.h"
#include "tests/fuzz/fuzz.h"

// Whatever was accepted must mean the same to the gofer.
static void check_network_survives_the_wire(const struct network_policy *network)
{
	SCOPED_BUFFER struct buffer wire = {0};
	network_policy_encode(network, &wire);
	struct cursor cursor = cursor_over(wire.data, wire.length);
	struct network_policy copy;
	ASSERT(network_policy_decode(&cursor, &copy) == 0 && cursor_finished(&cursor));
	ASSERT(copy.allow_count == network->allow_count && copy.pin_count == network->pin_count);
	for (size_t i = 0; i < copy.allow_count; i++) {
		const struct host_rule *a = &copy.allow[i].host;
		const struct host_rule *b = &network->allow[i].host;
		ASSERT(a->kind == b->kind && a->port == b->port && a->prefix == b->prefix);
		ASSERT(hostname_equal(&a->name, &b->name) && address_equal(&a->address, &b->address));
	}
	network_policy_free(&copy);
}

static void parse_text(const uint8_t *data, size_t size, bool as_policy)
{
	struct failure failure = {0};
	struct caller caller = {.folder = "/work", .home = "/home/user"};
	SCOPED_SETTINGS struct settings settings = {0};
	struct source source = {&settings, &caller, "/policies", "input", .failure = &failure};
	SCOPED_BUFFER struct buffer text = {0};
	buffer_add(&text, data, size);
	int error = text_normalize(&text, &failure);
	if (error == 0)
		error = as_policy ? policy_text_parse(&source, text.data)
				  : env_text_parse(&source, text.data);
	if (error < 0)
		ASSERT(failure.text[0] && !strpbrk(failure.text, "\n\r\033"));
	else
		check_network_survives_the_wire(&settings.network);
}

static void decode_parts(const uint8_t *data, size_t size)
{
	SCOPED_POLICY struct policy policy = {0};
	struct cursor cursors[] = {cursor_over(data, size), cursor_over(data, size), cursor_over(data, size)};
	if (network_policy_decode(&cursors[0], &policy.network) == 0)
		check_network_survives_the_wire(&policy.network);
	if (file_policy_decode(&cursors[1], &policy.files) == 0)
		file_policy_deepest(&policy.files, "/work");
	if (workload_policy_decode(&cursors[2], &policy.workload) == 0)
		view_find(&policy.workload.view, "/work");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size == 0)
		return 0;
	size_t held = mem_in_use();
	parse_text(data, size, true);
	parse_text(data, size, false);
	decode_parts(data, size);
	ASSERT(mem_in_use() == held);
	return 0;
}
