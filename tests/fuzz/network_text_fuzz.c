// Two lines of text, read as a pattern and a path, as a proxy and its exceptions, and as a denial and a
// target.
#include <string.h>

#include "base/alloc.h"
#include "base/log.h"
#include "policy/network.h"
#include "policy/url_path.h"
#include "tests/fuzz/fuzz.h"

static void check_denial(const char *first, const char *second)
{
	struct host_rule rule, target;
	if (host_rule_parse(first, &rule) || host_rule_parse(second, &target) ||
	    !host_rule_is_single(&target))
		return;
	struct deny_list list = {0};
	deny_list_add(&list, &rule);
	ASSERT(deny_list_index(&list) == 0);
	// Whatever a rule would allow, it denies.
	ASSERT(deny_list_find(&list, &target) || !host_rule_covers(&rule, &target));
	deny_list_free(&list);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED_MEM char *first = mem_strndup((const char *)data, size);
	char *second = strchr(first, '\n');
	if (!second)
		return 0;
	*second++ = '\0';
	ASSERT(!url_path_matches(first, second) || url_path_is_clear(second));
	ASSERT(url_path_matches("/**", second) == url_path_is_clear(second));
	check_denial(first, second);

	struct proxy proxy = {0};
	if (!proxy_parse(first, &proxy))
		ASSERT(proxy.server.port && proxy_add_exceptions(&proxy, second) == 0);
	proxy_free(&proxy);
	return 0;
}
