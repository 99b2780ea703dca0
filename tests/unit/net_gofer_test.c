// The net gofer as a Sentry that has been taken over would meet it, and its reading of a hosts file. It may
// reach only one name, which is pinned to a listener of this test's.
#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/host.h"
#include "gofer/net/hosts_file.h"
#include "gofer/net/protocol.h"
#include "gofer/net/server.h"

#define ALLOWED_NAME "db.example.com"

static struct allow_rule rule = {.host.name = {ALLOWED_NAME}};
static struct host_pin pin = {.name = {ALLOWED_NAME}};
static struct ip_endpoint listening;
static struct network_policy policy = {.allow = &rule, 1, .pins = &pin, 1, &listening, 1};

static int listener, channel;
static pid_t gofer;
static struct wire_frame reply;

static int start_gofer(void **state)
{
	struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	struct sockaddr *generic = (struct sockaddr *)&address;
	listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
	int ends[2];
	if (bind(listener, generic, sizeof address) || listen(listener, 1) ||
	    getsockname(listener, generic, &(socklen_t){sizeof address}) ||
	    !endpoint_from_socket_address(generic, &listening) || wire_connect(ends))
		return -1;
	pin.address = listening.address;
	rule.host.port = listening.port;

	gofer = fork();
	if (gofer == 0) {
		close(ends[0]);
		_exit(net_server_prepare(&policy, &(struct failure){0}) || net_server_run(&policy, ends[1]));
	}
	close(ends[1]);
	channel = ends[0];
	return gofer > 0 ? 0 : -1;
}

static int expect_clean_exit(void **state)
{
	close(channel);
	close(listener);
	int status;
	return waitpid(gofer, &status, 0) == gofer && status == 0 ? 0 : -1;
}

static int ask(int operation, const struct buffer *request, int *descriptor)
{
	assert_int_equal(wire_send(channel, operation, request, -1), 0);
	assert_int_equal(wire_receive(channel, &reply, descriptor), 0);
	return reply.header.code;
}

static int resolve(const char *name, size_t length)
{
	SCOPED_BUFFER struct buffer request = {0};
	buffer_add_blob(&request, name, length);
	return ask(NET_RESOLVE, &request, NULL);
}

static int connect_to(const struct ip_address *address, uint16_t port, int *stream)
{
	SCOPED_BUFFER struct buffer request = {0};
	buffer_add(&request, address, sizeof *address);
	buffer_add_u16(&request, port);
	return ask(NET_CONNECT, &request, stream);
}

static void malformed_requests_are_refused(void **state)
{
	SCOPED_BUFFER struct buffer request = {0};
	for (int length = 0; length < 18; length++) {
		assert_int_equal(ask(NET_RESOLVE, &request, NULL), -EPROTO);
		assert_int_equal(ask(NET_CONNECT, &request, NULL), -EPROTO);
		buffer_add_u8(&request, 0xff);
	}
	assert_int_equal(ask(NET_CONNECT_SOCKET, &request, NULL), -EPROTO);
	assert_int_equal(ask(NET_READ_TRUST, &request, NULL), -EPROTO);
	buffer_truncate(&request, sizeof(uint32_t));
	assert_int_equal(ask(NET_CONNECT_SOCKET, &request, NULL), -EACCES);
	assert_int_equal(ask(NET_ACCEPT, &request, NULL), -EAGAIN);
	assert_int_equal(ask(NET_READ_TRUST + 1, &request, NULL), -EOPNOTSUPP);
	assert_int_equal(resolve("", 0), -ENOENT);
	assert_int_equal(resolve(ALLOWED_NAME, sizeof ALLOWED_NAME), -ENOENT);
}

static void only_the_name_leads_to_the_pinned_address(void **state)
{
	SCOPED_FD int stream = -1;
	assert_int_equal(connect_to(&listening.address, listening.port, &stream), -EACCES);
	assert_int_equal(accept(listener, NULL, NULL), -1);

	assert_int_equal(resolve(ALLOWED_NAME, strlen(ALLOWED_NAME)), 0);
	struct ip_address made_up;
	memcpy(&made_up, reply.body, sizeof made_up);
	assert_int_equal(connect_to(&made_up, listening.port, &stream), 0);

	int family;
	assert_int_equal(getsockopt(stream, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof family}), 0);
	assert_int_equal(family, AF_UNIX);
	assert_int_equal(poll(&(struct pollfd){listener, POLLIN, 0}, 1, -1), 1);
}

static void hosts_file_yields_only_allowed_names(void **state)
{
	FILE *file = fopen("hosts", "w");
	assert_non_null(file);
	fputs("# 192.0.2.9 " ALLOWED_NAME "\n"
	      "192.0.2.1\tother.example.com DB.example.com # a comment\r\n"
	      "\n"
	      "nonsense " ALLOWED_NAME "\n"
	      "2001:db8::1 " ALLOWED_NAME,
	      file);
	fclose(file);
	assert_int_equal(hosts_file_load("missing", &policy), 0);
	assert_int_equal(hosts_file_load("hosts", &policy), 0);
	unlink("hosts");

	struct address_list found = {0};
	hosts_file_find(&(struct hostname){"other.example.com"}, &found);
	hosts_file_find(&rule.host.name, &found);
	assert_int_equal(found.count, 2);
	assert_string_equal(address_text(&found.items[0]).text, "192.0.2.1");
	assert_string_equal(address_text(&found.items[1]).text, "2001:db8::1");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(malformed_requests_are_refused, start_gofer,
						expect_clean_exit),
		cmocka_unit_test_setup_teardown(only_the_name_leads_to_the_pinned_address, start_gofer,
						expect_clean_exit),
		cmocka_unit_test(hosts_file_yields_only_allowed_names),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
