// Queries to the Sentry's resolver. Whatever comes in, a reply fits in a plain UDP message.
#include <string.h>

#include "base/log.h"
#include "sentry/net/dns.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct dns_query query;
	int code = dns_parse_query(cursor_over(data, size), &query);
	if (code < 0)
		return 0;
	// As text, a name lacks the first length byte and the empty last label; the type and class follow.
	ASSERT(code != ns_r_noerror || strlen(query.name) + 2 + NS_QFIXEDSZ == query.question.left);
	SCOPED_BUFFER struct buffer reply = {0};
	dns_write_reply(&query, code, code == ns_r_noerror ? &(struct in_addr){0} : NULL, &reply);
	ASSERT(reply.length <= NS_PACKETSZ);
	return 0;
}
