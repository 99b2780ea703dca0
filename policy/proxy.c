#include "policy/proxy.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/array.h"

#define SCHEME "http://"

static void decode_escapes(char *text)
{
	for (char *at = text; (at = strchr(at, '%')); at++) {
		if (!isxdigit((unsigned char)at[1]) || !isxdigit((unsigned char)at[2]))
			continue;
		*at = (char)strtoul((char[]){at[1], at[2], '\0'}, NULL, 16);
		memmove(at + 1, at + 3, strlen(at + 3) + 1);
	}
}

const char *proxy_parse(const char *url, struct proxy *proxy)
{
	if (strncasecmp(url, SCHEME, strlen(SCHEME)) == 0)
		url += strlen(SCHEME);
	else if (strstr(url, "://"))
		return "only a proxy at http:// can be used";
	const char *at = strrchr(url, '@'), *host = at ? at + 1 : url;
	SCOPED_MEM char *authority = mem_strndup(host, strcspn(host, "/"));
	SCOPED_MEM char *credentials = at ? mem_strndup(url, (size_t)(at - url)) : NULL;
	if (!authority || (at && !credentials))
		return "out of memory";
	struct host_rule server;
	if (host_rule_parse(authority, &server) || !host_rule_is_single(&server))
		return "expected http://[USER:PASSWORD@]HOST[:PORT]";
	if (credentials)
		decode_escapes(credentials);
	if (!server.port)
		server.port = HTTP_PORT;
	proxy->server = server;
	proxy->credentials = TAKE(credentials);
	return NULL;
}

int proxy_add_exceptions(struct proxy *proxy, const char *list)
{
	SCOPED_MEM char *copy = mem_strdup(list);
	if (!copy)
		return -ENOMEM;
	char *rest;
	for (char *word = strtok_r(copy, ", \t", &rest); word; word = strtok_r(NULL, ", \t", &rest)) {
		struct host_rule rule;
		if (strcmp(word, "*") == 0)
			proxy->server = (struct host_rule){0};
		if (host_rule_parse(word + (word[0] == '.'), &rule))
			continue;
		if (array_append(proxy->exceptions, proxy->exception_count, rule) < 0)
			return -ENOMEM;
	}
	return 0;
}

bool proxy_serves(const struct proxy *proxy, const struct host_rule *target)
{
	for (size_t i = 0; i < proxy->exception_count; i++) {
		const struct host_rule *rule = &proxy->exceptions[i];
		if (host_rule_covers_host(rule, target) || hostname_is_below(&target->name, &rule->name))
			return false;
	}
	return proxy->server.port;
}

void proxy_free(struct proxy *proxy)
{
	mem_free(proxy->credentials);
	mem_free(proxy->exceptions);
	*proxy = (struct proxy){0};
}
