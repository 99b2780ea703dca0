#include "sentry/net/options.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <string.h>

#include "sentry/net/interfaces.h"
#include "sentry/net/limits.h"
#include "sentry/net/tcp.h"
#include "sentry/net/unix.h"
#include "sentry/task/credentials.h"
#include "sentry/time/user_time.h"

// The least that Linux lets the two buffers be.
#define SEND_BUFFER_SMALLEST 4608
#define RECEIVE_BUFFER_SMALLEST 2304
#define CONGESTION_NAME_SIZE 16
// No header has these.
#define UDPLITE_SEND_COVERAGE 10
#define UDPLITE_RECEIVE_COVERAGE 11

struct number_option {
	int level, name;
	enum {
		FLAG,
		NUMBER,
		RESETTABLE, // -1 brings back the initial value
	} kind;
	int initial, lowest, highest;
};

#define ANY_NUMBER(initial) NUMBER, initial, INT_MIN, INT_MAX

static const struct number_option numbers[] = {
	[OPTION_REUSE_ADDRESS] = {SOL_SOCKET, SO_REUSEADDR, .kind = FLAG},
	[OPTION_REUSE_PORT] = {SOL_SOCKET, SO_REUSEPORT, .kind = FLAG},
	[OPTION_SEND_BUFFER] = {SOL_SOCKET, SO_SNDBUF, ANY_NUMBER(BUFFER_DEFAULT)},
	[OPTION_RECEIVE_BUFFER] = {SOL_SOCKET, SO_RCVBUF, ANY_NUMBER(BUFFER_DEFAULT)},
	[OPTION_LOW_WATER] = {SOL_SOCKET, SO_RCVLOWAT, ANY_NUMBER(1)},
	[OPTION_URGENT_INLINE] = {SOL_SOCKET, SO_OOBINLINE, .kind = FLAG},
	[OPTION_PASS_CREDENTIALS] = {SOL_SOCKET, SO_PASSCRED, .kind = FLAG},
	[OPTION_TIMESTAMP] = {SOL_SOCKET, SO_TIMESTAMP, .kind = FLAG},
	[OPTION_TIMESTAMP_NANOS] = {SOL_SOCKET, SO_TIMESTAMPNS, .kind = FLAG},
	[OPTION_NO_DELAY] = {SOL_TCP, TCP_NODELAY, .kind = FLAG},
	[OPTION_TCP_CORK] = {SOL_TCP, TCP_CORK, .kind = FLAG},
	[OPTION_UDP_CORK] = {SOL_UDP, UDP_CORK, .kind = FLAG},
	[OPTION_IPV6_ONLY] = {SOL_IPV6, IPV6_V6ONLY, .kind = FLAG},
	[OPTION_IPV4_FREE_BIND] = {SOL_IP, IP_FREEBIND, .kind = FLAG},
	[OPTION_IPV4_ERRORS] = {SOL_IP, IP_RECVERR, .kind = FLAG},
	[OPTION_IPV4_HOPS] = {SOL_IP, IP_TTL, RESETTABLE, 64, 1, 255},
	[OPTION_IPV4_CLASS] = {SOL_IP, IP_TOS, ANY_NUMBER(0)},
	[OPTION_IPV4_SHOW_HOPS] = {SOL_IP, IP_RECVTTL, .kind = FLAG},
	[OPTION_IPV4_SHOW_CLASS] = {SOL_IP, IP_RECVTOS, .kind = FLAG},
	[OPTION_IPV4_SHOW_PACKET] = {SOL_IP, IP_PKTINFO, .kind = FLAG},
	[OPTION_IPV4_SHOW_DESTINATION] = {SOL_IP, IP_RECVORIGDSTADDR, .kind = FLAG},
	[OPTION_IPV6_ERRORS] = {SOL_IPV6, IPV6_RECVERR, .kind = FLAG},
	[OPTION_IPV6_HOPS] = {SOL_IPV6, IPV6_UNICAST_HOPS, RESETTABLE, 64, 0, 255},
	[OPTION_IPV6_CLASS] = {SOL_IPV6, IPV6_TCLASS, RESETTABLE, 0, 0, 255},
	[OPTION_IPV6_SHOW_HOPS] = {SOL_IPV6, IPV6_RECVHOPLIMIT, .kind = FLAG},
	[OPTION_IPV6_SHOW_CLASS] = {SOL_IPV6, IPV6_RECVTCLASS, .kind = FLAG},
	[OPTION_IPV6_SHOW_PACKET] = {SOL_IPV6, IPV6_RECVPKTINFO, .kind = FLAG},
	[OPTION_IPV6_SHOW_DESTINATION] = {SOL_IPV6, IPV6_RECVORIGDSTADDR, .kind = FLAG},

	{SOL_SOCKET, SO_DEBUG, .kind = FLAG},
	{SOL_SOCKET, SO_DONTROUTE, .kind = FLAG},
	{SOL_SOCKET, SO_BROADCAST, .kind = FLAG},
	{SOL_SOCKET, SO_KEEPALIVE, .kind = FLAG},
	{SOL_SOCKET, SO_NO_CHECK, .kind = FLAG},
	{SOL_SOCKET, SO_PASSSEC, .kind = FLAG},
	{SOL_SOCKET, SO_RXQ_OVFL, .kind = FLAG},
	{SOL_SOCKET, SO_PRIORITY, ANY_NUMBER(0)},
	{SOL_SOCKET, SO_MARK, ANY_NUMBER(0)},
	{SOL_SOCKET, SO_INCOMING_CPU, ANY_NUMBER(-1)},
	{SOL_SOCKET, SO_BUSY_POLL, NUMBER, 0, 0, INT_MAX},
	{SOL_IP, IP_MTU_DISCOVER, NUMBER, IP_PMTUDISC_WANT, 0, IP_PMTUDISC_OMIT},
	{SOL_IP, IP_MULTICAST_TTL, RESETTABLE, 1, 0, 255},
	{SOL_IP, IP_MULTICAST_LOOP, FLAG, .initial = 1},
	{SOL_IP, IP_MULTICAST_ALL, FLAG, .initial = 1},
	{SOL_IP, IP_BIND_ADDRESS_NO_PORT, .kind = FLAG},
	{SOL_IP, IP_RECVOPTS, .kind = FLAG},
	{SOL_IP, IP_RETOPTS, .kind = FLAG},
	{SOL_IPV6, IPV6_MTU_DISCOVER, NUMBER, IPV6_PMTUDISC_WANT, 0, IPV6_PMTUDISC_OMIT},
	{SOL_IPV6, IPV6_MULTICAST_HOPS, RESETTABLE, 1, 0, 255},
	{SOL_IPV6, IPV6_MULTICAST_LOOP, FLAG, .initial = 1},
	{SOL_IPV6, IPV6_DONTFRAG, .kind = FLAG},
	{SOL_IPV6, IPV6_RECVPATHMTU, .kind = FLAG},
	{SOL_IPV6, IPV6_RECVHOPOPTS, .kind = FLAG},
	{SOL_IPV6, IPV6_RECVDSTOPTS, .kind = FLAG},
	{SOL_IPV6, IPV6_RECVRTHDR, .kind = FLAG},
	{SOL_TCP, TCP_MAXSEG, NUMBER, TCP_MSS_DEFAULT, 0, 32767},
	{SOL_TCP, TCP_KEEPIDLE, NUMBER, 7200, 1, 32767},
	{SOL_TCP, TCP_KEEPINTVL, NUMBER, 75, 1, 32767},
	{SOL_TCP, TCP_KEEPCNT, NUMBER, 9, 1, 127},
	{SOL_TCP, TCP_SYNCNT, NUMBER, 6, 1, 127},
	{SOL_TCP, TCP_LINGER2, ANY_NUMBER(60)},
	{SOL_TCP, TCP_DEFER_ACCEPT, ANY_NUMBER(0)},
	{SOL_TCP, TCP_WINDOW_CLAMP, ANY_NUMBER(0)},
	{SOL_TCP, TCP_QUICKACK, FLAG, .initial = 1},
	{SOL_TCP, TCP_USER_TIMEOUT, NUMBER, 0, 0, INT_MAX},
	{SOL_TCP, TCP_FASTOPEN, NUMBER, 0, 0, INT_MAX},
	{SOL_TCP, TCP_NOTSENT_LOWAT, ANY_NUMBER(0)},
	{IPPROTO_UDPLITE, UDPLITE_SEND_COVERAGE, ANY_NUMBER(0)},
	{IPPROTO_UDPLITE, UDPLITE_RECEIVE_COVERAGE, ANY_NUMBER(0)},
	{SOL_NETLINK, NETLINK_EXT_ACK, .kind = FLAG},
	{SOL_NETLINK, NETLINK_CAP_ACK, .kind = FLAG},
	{SOL_NETLINK, NETLINK_NO_ENOBUFS, .kind = FLAG},
};

_Static_assert(ARRAY_SIZE(numbers) <= OPTION_CAPACITY, "every option has a place");

void options_init(struct socket_options *options)
{
	*options = (struct socket_options){.send_timeout = NEVER, .receive_timeout = NEVER};
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		options->values[i] = numbers[i].initial;
}

// -ENOPROTOOPT if there is none.
static int find_number(int level, int name)
{
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (numbers[i].level == level && numbers[i].name == name)
			return (int)i;
	return -ENOPROTOOPT;
}

static bool has_level(const struct socket *socket, int level)
{
	switch (level) {
	case SOL_SOCKET:
		return true;
	case SOL_IP:
		return socket_is_inet(socket);
	case SOL_IPV6:
		return socket->family == AF_INET6;
	case SOL_NETLINK:
		return socket->family == AF_NETLINK;
	default:
		return socket_is_inet(socket) && level == socket->protocol;
	}
}

// Doubled, as Linux does to allow for its bookkeeping.
static int buffer_size(int asked, size_t smallest)
{
	return (int)max_size(2 * min_size((unsigned)asked, BUFFER_LARGEST), smallest);
}

// Applies the rules that a range cannot state.
static int adjust_number(struct socket *socket, int index, int *number)
{
	switch (index) {
	case OPTION_SEND_BUFFER:
	case OPTION_RECEIVE_BUFFER:
		*number = buffer_size(*number, index == OPTION_SEND_BUFFER ? SEND_BUFFER_SMALLEST
									   : RECEIVE_BUFFER_SMALLEST);
		socket->options.buffers_chosen = true;
		return 0;
	case OPTION_LOW_WATER:
		*number = *number < 0 ? INT_MAX : (int)max_i64(*number, 1);
		return 0;
	case OPTION_IPV4_CLASS:
		*number &= UINT8_MAX;
		return 0;
	case OPTION_IPV6_ONLY:
		return inet_of(socket)->local.port ? -EINVAL : 0;
	default:
		return 0;
	}
}

static int set_number(struct socket *socket, int level, int name, struct cursor value)
{
	int index = find_number(level, name);
	if (index < 0)
		return index;
	bool is_byte = level == SOL_IP && value.left < sizeof(int);
	int number = is_byte ? cursor_u8(&value) : (int)cursor_u32(&value);
	if (value.failed)
		return -EINVAL;

	const struct number_option *option = &numbers[index];
	if (option->kind == FLAG)
		number = number != 0;
	else if (option->kind == RESETTABLE && number == -1)
		number = option->initial;
	else if (number < option->lowest || number > option->highest)
		return -EINVAL;
	int error = adjust_number(socket, index, &number);
	if (error)
		return error;
	socket->options.values[index] = number;
	if (socket->ops->option_changed)
		socket->ops->option_changed(socket, index);
	return 0;
}

static int set_timeout(nanos *timeout, struct cursor value)
{
	struct timeval time;
	cursor_copy(&value, &time, sizeof(time));
	if (value.failed)
		return -EINVAL;
	bool negative = time.tv_sec < 0;
	nanos duration;
	if (timeval_to_nanos((struct timeval){negative ? 0 : time.tv_sec, time.tv_usec}, &duration))
		return -EDOM;
	if (negative)
		*timeout = 0;
	else
		*timeout = duration ? duration : NEVER;
	return 0;
}

static int set_linger(struct socket_options *options, struct cursor value)
{
	struct linger linger;
	cursor_copy(&value, &linger, sizeof(linger));
	if (value.failed)
		return -EINVAL;
	options->lingers = linger.l_onoff;
	if (linger.l_onoff)
		options->linger_seconds = linger.l_linger;
	return 0;
}

static int set_device(struct socket_options *options, struct cursor value)
{
	char name[IFNAMSIZ] = {0};
	cursor_copy(&value, name, min_size(value.left, sizeof(name) - 1));
	const struct interface *interface = interface_named(name);
	if (name[0] && !interface)
		return -ENODEV;
	options->device = interface ? interface->index : 0;
	return 0;
}

static int set_socket_level(struct socket *socket, struct task *task, int name, struct cursor value)
{
	if (name == SO_BINDTODEVICE)
		return set_device(&socket->options, value);
	if (value.left < sizeof(int))
		return -EINVAL;
	bool privileged = name == SO_SNDBUFFORCE || name == SO_RCVBUFFORCE || name == SO_MARK;
	if (privileged && !task_capable(task, CAP_NET_ADMIN))
		return -EPERM;

	switch (name) {
	case SO_SNDTIMEO:
		return set_timeout(&socket->options.send_timeout, value);
	case SO_RCVTIMEO:
		return set_timeout(&socket->options.receive_timeout, value);
	case SO_LINGER:
		return set_linger(&socket->options, value);
	case SO_SNDBUFFORCE:
		return set_number(socket, SOL_SOCKET, SO_SNDBUF, value);
	case SO_RCVBUFFORCE:
		return set_number(socket, SOL_SOCKET, SO_RCVBUF, value);
	default:
		return set_number(socket, SOL_SOCKET, name, value);
	}
}

static int set_congestion(struct cursor value)
{
	char name[CONGESTION_NAME_SIZE] = {0};
	cursor_copy(&value, name, min_size(value.left, sizeof(name) - 1));
	return strcmp(name, "reno") == 0 ? 0 : -ENOENT;
}

int socket_set_option(struct socket *socket, struct task *task, int level, int name, struct cursor value)
{
	if (!has_level(socket, level))
		return socket->family == AF_UNIX ? -EOPNOTSUPP : -ENOPROTOOPT;
	if (level == SOL_SOCKET)
		return set_socket_level(socket, task, name, value);
	if (level == SOL_TCP && name == TCP_CONGESTION)
		return set_congestion(value);
	// No interface does multicast.
	if ((level == SOL_IP && name == IP_ADD_MEMBERSHIP) || (level == SOL_IPV6 && name == IPV6_JOIN_GROUP))
		return -ENODEV;
	// Nothing ever changes, so a listener to netlink's events misses none.
	if (level == SOL_NETLINK && (name == NETLINK_ADD_MEMBERSHIP || name == NETLINK_DROP_MEMBERSHIP))
		return 0;
	return set_number(socket, level, name, value);
}

static int add_number(struct buffer *value, int number)
{
	buffer_add_u32(value, number);
	return 0;
}

static int get_number(const struct socket *socket, int level, int name, struct buffer *value)
{
	int index = find_number(level, name);
	return index < 0 ? index : add_number(value, socket->options.values[index]);
}

static int get_timeout(nanos timeout, struct buffer *value)
{
	struct timeval time = nanos_to_timeval(timeout == NEVER ? 0 : timeout);
	buffer_add(value, &time, sizeof(time));
	return 0;
}

static int get_device(int index, struct buffer *value)
{
	const struct interface *interface = interface_numbered(index);
	if (interface)
		buffer_add(value, interface->name, strlen(interface->name) + 1);
	return 0;
}

static int get_socket_level(struct socket *socket, int name, struct buffer *value)
{
	switch (name) {
	case SO_DOMAIN:
		return add_number(value, socket->family);
	case SO_TYPE:
		return add_number(value, socket->type);
	case SO_PROTOCOL:
		return add_number(value, socket->protocol);
	case SO_ERROR:
		return add_number(value, -socket_take_error(socket));
	case SO_ACCEPTCONN:
		return add_number(value, socket->listening);
	case SO_SNDLOWAT:
		return add_number(value, 1);
	case SO_SNDTIMEO:
		return get_timeout(socket->options.send_timeout, value);
	case SO_RCVTIMEO:
		return get_timeout(socket->options.receive_timeout, value);
	case SO_LINGER:
		add_number(value, socket->options.lingers);
		return add_number(value, socket->options.linger_seconds);
	case SO_BINDTODEVICE:
		return get_device(socket->options.device, value);
	case SO_COOKIE:
		buffer_add_u64(value, socket_number(socket));
		return 0;
	case SO_PEERCRED:
		unix_add_peer_credentials(socket, value);
		return 0;
	case SO_PEERGROUPS:
		return unix_add_peer_groups(socket, value);
	default:
		return get_number(socket, SOL_SOCKET, name, value);
	}
}

int socket_get_option(struct socket *socket, int level, int name, struct buffer *value)
{
	if (!has_level(socket, level))
		return socket->family == AF_INET || socket->family == AF_UNIX ? -EOPNOTSUPP : -ENOPROTOOPT;
	if (level == SOL_SOCKET)
		return get_socket_level(socket, name, value);
	if (level == SOL_TCP && name == TCP_INFO) {
		tcp_add_info(tcp_of(socket), value);
		return 0;
	}
	if (level == SOL_TCP && name == TCP_CONGESTION) {
		buffer_add(value, (char[CONGESTION_NAME_SIZE]){"reno"}, CONGESTION_NAME_SIZE);
		return 0;
	}
	if ((level == SOL_IP && name == IP_MTU) || (level == SOL_IPV6 && name == IPV6_MTU))
		return inet_of(socket)->remote.port ? add_number(value, LOOPBACK_MTU) : -ENOTCONN;
	// There are never any, which sshd checks.
	if (level == SOL_IP && name == IP_OPTIONS)
		return 0;
	return get_number(socket, level, name, value);
}
