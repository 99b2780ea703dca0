// The first bytes of a TLS connection. A verdict on some of them must hold whatever follows.
#include "base/log.h"
#include "gofer/net/client_hello.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct hostname name, early_name, again;
	enum hello_result result = client_hello_parse((struct span){(const char *)data, size}, &name);
	enum hello_result early =
		client_hello_parse((struct span){(const char *)data, size / 2}, &early_name);
	ASSERT(early == HELLO_INCOMPLETE || early == result);
	ASSERT(early != HELLO_NAMED || hostname_equal(&name, &early_name));
	ASSERT(result != HELLO_NAMED || hostname_parse(name.text, strlen(name.text), &again));
	return 0;
}
