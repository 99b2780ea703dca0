// UDP on the loopback, and the interfaces.
#include <ifaddrs.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include <linux/errqueue.h>

#include "tests/guest/sockets.h"

static char block[1 << 16];

static void udp_pair(const char *address, int *sender, int *receiver)
{
	*sender = bound_socket(address, SOCK_DGRAM);
	*receiver = bound_socket(address, SOCK_DGRAM);
	assert_int_equal(connect_to_socket(*sender, *receiver), 0);
}

// A port that is ours, but takes nothing from others.
static int deaf_socket(void)
{
	int fd = bound_socket("127.0.0.1", SOCK_DGRAM);
	assert_int_equal(connect_to_socket(fd, fd), 0);
	return fd;
}

// The data of the one item of ancillary data that comes with the next datagram.
static const void *receive_item(int fd, int flags, int level, int type)
{
	static struct cmsghdr control[8];
	struct iovec data = {block, sizeof(block)};
	struct msghdr message = {
		.msg_iov = &data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof(control)};
	assert_true(recvmsg(fd, &message, flags) >= 0);
	assert_int_equal(message.msg_controllen, CMSG_ALIGN(control->cmsg_len));
	assert_int_equal(control->cmsg_level, level);
	assert_int_equal(control->cmsg_type, type);
	return control + 1;
}

static void datagrams_keep_their_bounds_and_their_source(void **state)
{
	int sender, receiver;
	udp_pair("::1", &sender, &receiver);
	send_text(sender, "too long", 0);
	send_text(sender, "", 0);
	send_text(sender, "next", 0);
	struct name from = {.storage = {0}, .length = sizeof(from.storage)},
		    expected = name_of_socket(sender);
	assert_int_equal(recvfrom(receiver, block, 3, MSG_TRUNC, &from.any, &from.length), 8);
	assert_memory_equal(&from.ipv6, &expected.ipv6, sizeof(from.ipv6));
	expect_text(receiver, "", 0);
	expect_text(receiver, "next", 0);
}

static void bad_sends_are_refused(void **state)
{
	int sender, receiver;
	udp_pair("127.0.0.1", &sender, &receiver);
	assert_fails(send(receiver, "x", 1, 0), EDESTADDRREQ);
	assert_fails(send(sender, block, 65508, 0), EMSGSIZE);
	assert_fails(send(sender, "x", 1, MSG_OOB), EOPNOTSUPP);
	assert_int_equal(send(sender, block, 65507, 0), 65507);
}

static void msg_more_joins_sends(void **state)
{
	int sender, receiver;
	udp_pair("127.0.0.1", &sender, &receiver);
	send_text(sender, "one ", MSG_MORE);
	assert_int_equal(events_now(receiver), POLLOUT);
	send_text(sender, "datagram", 0);
	expect_text(receiver, "one datagram", 0);
}

static void only_a_connected_socket_hears_of_a_refusal(void **state)
{
	int deaf = deaf_socket(), fd = socket(AF_INET, SOCK_DGRAM, 0);
	struct name to = name_of_socket(deaf);
	assert_int_equal(sendto(fd, "x", 1, 0, &to.any, to.length), 1);
	assert_int_equal(events_now(fd), POLLOUT);
	assert_int_equal(connect_to_socket(fd, deaf), 0);
	send_text(fd, "x", 0);
	assert_fails(recv(fd, block, 1, 0), ECONNREFUSED);
	assert_fails(recv(fd, block, 1, MSG_DONTWAIT), EAGAIN);
}

static void a_refusal_can_be_read_from_the_error_queue(void **state)
{
	int fd = socket(AF_INET, SOCK_DGRAM, 0);
	set_option(fd, SOL_IP, IP_RECVERR, 1);
	struct name to = name_of_socket(deaf_socket());
	assert_int_equal(sendto(fd, "x", 1, 0, &to.any, to.length), 1);
	events_after(fd, POLLERR);
	const struct sock_extended_err *error = receive_item(fd, MSG_ERRQUEUE, SOL_IP, IP_RECVERR);
	assert_int_equal(error->ee_errno, ECONNREFUSED);
	assert_int_equal(error->ee_origin, SO_EE_ORIGIN_ICMP);
	assert_int_equal(events_now(fd), POLLOUT);
}

static void headers_are_shown_on_request(void **state)
{
	int sender, receiver;
	udp_pair("::1", &sender, &receiver);
	set_option(sender, SOL_IPV6, IPV6_UNICAST_HOPS, 9);
	set_option(receiver, SOL_IPV6, IPV6_RECVHOPLIMIT, 1);
	send_text(sender, "x", 0);
	assert_int_equal(*(const int *)receive_item(receiver, 0, SOL_IPV6, IPV6_HOPLIMIT), 9);

	udp_pair("127.0.0.2", &sender, &receiver);
	set_option(receiver, SOL_IP, IP_PKTINFO, 1);
	send_text(sender, "x", 0);
	const struct in_pktinfo *packet = receive_item(receiver, 0, SOL_IP, IP_PKTINFO);
	assert_int_equal(packet->ipi_ifindex, if_nametoindex("lo"));
	assert_int_equal(ntohl(packet->ipi_addr.s_addr), INADDR_LOOPBACK + 1);
}

static void batches_go_as_far_as_they_can(void **state)
{
	int sender, receiver;
	udp_pair("127.0.0.1", &sender, &receiver);
	struct iovec data[] = {{block, 1}, {block, 2}, {block, sizeof(block)}};
	struct mmsghdr batch[3] = {0};
	for (int i = 0; i < 3; i++)
		batch[i].msg_hdr = (struct msghdr){.msg_iov = &data[i], .msg_iovlen = 1};
	assert_int_equal(sendmmsg(sender, batch, 3, 0), 2);
	batch[0].msg_len = batch[1].msg_len = 0;
	assert_int_equal(recvmmsg(receiver, batch, 2, 0, NULL), 2);
	assert_int_equal(batch[0].msg_len, 1);
	assert_int_equal(batch[1].msg_len, 2);
	send_text(sender, "x", 0);
	assert_int_equal(recvmmsg(receiver, batch, 3, MSG_WAITFORONE, NULL), 1);
}

static void netlink_and_ioctls_show_the_loopback(void **state)
{
	struct ifaddrs *list;
	assert_int_equal(getifaddrs(&list), 0);
	uint64_t families = 0;
	for (const struct ifaddrs *entry = list; entry; entry = entry->ifa_next)
		if (strcmp(entry->ifa_name, "lo") == 0 && entry->ifa_flags & IFF_UP)
			families |= 1U << entry->ifa_addr->sa_family;
	freeifaddrs(list);
	assert_int_equal(families, 1 << AF_PACKET | 1 << AF_INET | 1 << AF_INET6);

	int fd = socket(AF_INET, SOCK_DGRAM, 0);
	struct ifreq request = {.ifr_name = "lo"}, missing = {.ifr_name = "missing"};
	assert_int_equal(ioctl(fd, SIOCGIFMTU, &request), 0);
	assert_int_equal(request.ifr_mtu, 65536);
	assert_fails(ioctl(fd, SIOCGIFMTU, &missing), ENODEV);
}

static void an_address_is_the_first_of_its_attributes(void **state)
{
	for (const int *family = (const int[]){AF_INET, AF_INET6, 0}; *family; family++) {
		struct {
			struct nlmsghdr header;
			struct ifaddrmsg address;
			struct rtattr first;
		} message = {
			.header = {NLMSG_LENGTH(sizeof(message.address)), RTM_GETADDR,
				   NLM_F_REQUEST | NLM_F_DUMP},
			.address.ifa_family = *family,
		};
		int fd = socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE);
		assert_true(send(fd, &message, message.header.nlmsg_len, 0) > 0);
		assert_int_equal(recv(fd, &message, sizeof(message), 0), sizeof(message));
		assert_int_equal(message.first.rta_type, IFA_ADDRESS);
		close(fd);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(datagrams_keep_their_bounds_and_their_source),
		cmocka_unit_test(bad_sends_are_refused),
		cmocka_unit_test(msg_more_joins_sends),
		cmocka_unit_test(only_a_connected_socket_hears_of_a_refusal),
		cmocka_unit_test(a_refusal_can_be_read_from_the_error_queue),
		cmocka_unit_test(headers_are_shown_on_request),
		cmocka_unit_test(batches_go_as_far_as_they_can),
		cmocka_unit_test(netlink_and_ioctls_show_the_loopback),
		cmocka_unit_test(an_address_is_the_first_of_its_attributes),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
