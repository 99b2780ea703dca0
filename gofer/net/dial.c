#include "gofer/net/dial.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "base/host.h"
#include "base/log.h"
#include "gofer/net/base64.h"
#include "gofer/net/request.h"

// A silent address is given up after a few seconds if there is another to try.
#define RETRIES_BEFORE_NEXT_ADDRESS 2
#define PROXY_PATIENCE (60 * SECOND)

static void set_option(int fd, int level, int name, int value)
{
	setsockopt(fd, level, name, &value, sizeof value);
}

void dial_tune(int fd)
{
	set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
}

static int try_next_address(struct dial *dial, struct link *link, const struct passage *passage)
{
	struct ip_endpoint endpoint = {dial->route.addresses.items[dial->addresses_tried++],
				       dial->route.port};
	struct sockaddr_storage target;
	socklen_t size = endpoint_to_socket_address(&endpoint, &target);
	SCOPED_FD int fd = socket(target.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return host_error();
	dial_tune(fd);
	if (dial->addresses_tried < dial->route.addresses.count)
		set_option(fd, IPPROTO_TCP, TCP_SYNCNT, RETRIES_BEFORE_NEXT_ADDRESS);

	passage_report(passage, REPORT_CONNECT, NULL, endpoint_text(&endpoint).text);
	long result = host_result(connect(fd, (struct sockaddr *)&target, size));
	return result < 0 && result != -EINPROGRESS ? (int)result : link_attach(link, take_fd(&fd));
}

// The first failure is the one to tell, since a later address is often of a family with no route from here.
static int try_addresses(struct dial *dial, struct link *link, const struct passage *passage, int failure)
{
	do {
		link_close(link, false);
		if (!dial->first_failure)
			dial->first_failure = failure;
		if (dial->addresses_tried == dial->route.addresses.count)
			return dial->first_failure == -EAGAIN ? -EADDRNOTAVAIL : dial->first_failure;
		failure = try_next_address(dial, link, passage);
	} while (failure);
	return -EAGAIN;
}

static int ask_proxy(struct dial *dial, struct link *link, const struct passage *passage)
{
	SCOPED_BUFFER struct buffer request = {0};
	struct host_text target = host_rule_text(&passage->target);
	buffer_printf(&request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", target.text, target.text);
	if (passage->policy->proxy.credentials) {
		buffer_add_text(&request, "Proxy-Authorization: Basic ");
		base64_encode(span_of_text(passage->policy->proxy.credentials), &request);
		buffer_add_text(&request, "\r\n");
	}
	buffer_add_text(&request, "\r\n");
	if (request.failed)
		return -ENOMEM;
	while (dial->request_sent < request.length) {
		long sent = link_write(link, span_from(span_of_buffer(&request), dial->request_sent));
		if (sent < 0)
			return (int)sent;
		dial->request_sent += (size_t)sent;
	}
	return 0;
}

// What follows the answer is the target's, and stays in `unread`.
static int hear_proxy(struct link *link, const struct passage *passage)
{
	static struct http_head head;
	static bool was_explained;
	enum http_parse_result result;
	while ((result = http_parse_reply(span_of_queue(&link->unread), &head)) == HTTP_INCOMPLETE) {
		char chunk[4 * KIB];
		long got = host_result(recv(link->watch.fd, chunk, sizeof(chunk), 0));
		if (got <= 0)
			return got == -EAGAIN ? -EAGAIN : -ECONNREFUSED;
		if (byte_queue_add(&link->unread, chunk, (size_t)got) < 0)
			return -ENOMEM;
	}
	if (result == HTTP_PARSED && head.status >= STATUS_OK && head.status < STATUS_REDIRECTION) {
		byte_queue_drop(&link->unread, head.size);
		return 0;
	}
	if (result == HTTP_PARSED && !was_explained)
		log_notice("the proxy in HTTPS_PROXY answered %u for %s", head.status,
			   host_rule_text(&passage->target).text);
	was_explained = true;
	return -ECONNREFUSED;
}

static int open_tunnel(struct dial *dial, struct link *link, const struct passage *passage)
{
	if (!dial->deadline)
		dial->deadline = deadline_after(PROXY_PATIENCE);
	int result = ask_proxy(dial, link, passage);
	if (result == 0)
		result = hear_proxy(link, passage);
	return result == -EAGAIN && clock_now() >= dial->deadline ? -ETIMEDOUT : result;
}

int dial_advance(struct dial *dial, struct link *link, const struct passage *passage, uint32_t events)
{
	if (dial->addresses_tried == 0)
		return try_addresses(dial, link, passage, 0);
	if (!dial->is_connected) {
		if (!events)
			return -EAGAIN;
		int error = 0;
		getsockopt(link->watch.fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
		// A reset means that the server had accepted, and what it sent first is still to be
		// delivered.
		if (error && error != ECONNRESET && error != EPIPE)
			return try_addresses(dial, link, passage, -error);
		link->error = -error;
		dial->is_connected = true;
	}
	return dial->route.is_proxy ? open_tunnel(dial, link, passage) : 0;
}
