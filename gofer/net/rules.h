// What the net gofer's filters allow. All allow outbound TCP, UDP for its resolver, and the list of this
// host's addresses. Under none can it write a file or run anything, and only under a container's listen on a
// new port.
#pragma once

#include <fcntl.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "platform/lockdown/rules.h"

#define SOCKET_KIND(kind) ARG_MASKED(1, ~(SOCK_NONBLOCK | SOCK_CLOEXEC), kind)

// clang-format off
#define NET_GOFER_RULES \
	ALLOW_THREADS, \
	ALLOW(epoll_create1), \
	ALLOW(epoll_ctl), \
	ALLOW(epoll_wait), \
	ALLOW(poll), \
	ALLOW(timerfd_create), \
	ALLOW(timerfd_settime), \
	ALLOW_IF(socket, ARG_IS(0, AF_INET), SOCKET_KIND(SOCK_STREAM), ARG_IS(2, 0)), \
	ALLOW_IF(socket, ARG_IS(0, AF_INET6), SOCKET_KIND(SOCK_STREAM), ARG_IS(2, 0)), \
	ALLOW_IF(socket, ARG_IS(0, AF_INET), SOCKET_KIND(SOCK_DGRAM), ARG_IS(2, 0)), \
	ALLOW_IF(socket, ARG_IS(0, AF_INET6), SOCKET_KIND(SOCK_DGRAM), ARG_IS(2, 0)), \
	ALLOW_IF(socket, ARG_IS(0, AF_NETLINK), SOCKET_KIND(SOCK_RAW), ARG_IS(2, NETLINK_ROUTE)), \
	/* Unlike a datagram pair, these cannot be pointed at another socket. */ \
	ALLOW_IF(socketpair, ARG_IS(0, AF_UNIX), SOCKET_KIND(SOCK_STREAM)), \
	ALLOW_IF(socketpair, ARG_IS(0, AF_UNIX), SOCKET_KIND(SOCK_SEQPACKET)), \
	/* Only a netlink address is this short. */ \
	ALLOW_IF(bind, ARG_IS(2, sizeof(struct sockaddr_nl))), \
	ALLOW(connect), \
	/* On the published ports, and a container's. */ \
	ALLOW(accept4), \
	ALLOW(shutdown), \
	ALLOW(getsockname), \
	ALLOW_IF(getsockopt, ARG_IS(1, SOL_SOCKET), ARG_IS(2, SO_ERROR)), \
	ALLOW_IF(setsockopt, ARG_IS(1, SOL_SOCKET)), \
	ALLOW_IF(setsockopt, ARG_IS(1, IPPROTO_TCP)), \
	ALLOW_IF(setsockopt, ARG_IS(1, IPPROTO_IPV6), ARG_IS(2, IPV6_V6ONLY)), \
	ALLOW(recvfrom), \
	ALLOW(recvmsg), \
	ALLOW(sendto), \
	ALLOW(sendmsg), \
	ALLOW(writev), \
	ALLOW(splice), \
	ALLOW_IF(fcntl, ARG_IS(1, F_SETPIPE_SZ)), \
	/* c-ares sets up its sockets with these, and its newer versions look for files that they can do without. */ \
	ALLOW_IF(fcntl, ARG_IS(1, F_GETFL)), \
	ALLOW_IF(fcntl, ARG_IS(1, F_SETFL), ARG_LACKS(2, O_ASYNC)), \
	ALLOW_IF(fcntl, ARG_IS(1, F_SETFD)), \
	REFUSE(newfstatat, EACCES)

#define NET_SHARING_RULES \
	ALLOW_IF(bind, ARG_IS(2, sizeof(struct sockaddr_in))), \
	ALLOW_IF(bind, ARG_IS(2, sizeof(struct sockaddr_in6))), \
	ALLOW(listen), \
	ALLOW_IF(setsockopt, ARG_IS(1, IPPROTO_IP), ARG_IS(2, IP_FREEBIND)), \
	ALLOW_IF(setsockopt, ARG_IS(1, IPPROTO_IP), ARG_IS(2, IP_PKTINFO)), \
	ALLOW_IF(setsockopt, ARG_IS(1, IPPROTO_IP), ARG_IS(2, IP_RECVERR)), \
	ALLOW_IF(setsockopt, ARG_IS(1, IPPROTO_IPV6), ARG_IS(2, IPV6_RECVPKTINFO)), \
	ALLOW_IF(setsockopt, ARG_IS(1, IPPROTO_IPV6), ARG_IS(2, IPV6_RECVERR)), \
	ALLOW_IF(ioctl, ARG_IS(1, SIOCGIFINDEX)), \
	ALLOW_IF(ioctl, ARG_IS(1, SIOCGIFMTU))

#define NET_LOCAL_RULES \
	ALLOW_IF(socket, ARG_IS(0, AF_UNIX), SOCKET_KIND(SOCK_STREAM), ARG_IS(2, 0)), \
	ALLOW_IF(openat, ARG_WITHIN(2, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC))
// clang-format on
