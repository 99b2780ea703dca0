#include "gofer/net/tls.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "base/log.h"
#include "gofer/net/authority.h"
#include "gofer/net/trust.h"

// As ALPN has them, each after its length.
static const unsigned char protocols[] = "\010http/1.1\010http/1.0";
#define ONLY_FIRST_PROTOCOL (1 + protocols[0])

static SSL_CTX *accepting, *connecting;
static BIO_METHOD *over_link;
static bool has_store;

static int read_link(BIO *bio, char *data, int size)
{
	long got = link_read_socket(BIO_get_data(bio), data, (size_t)size);
	BIO_clear_retry_flags(bio);
	if (got == -EAGAIN)
		BIO_set_retry_read(bio);
	if (got == 0)
		BIO_set_flags(bio, BIO_FLAGS_IN_EOF);
	return got < 0 ? -1 : (int)got;
}

static int write_link(BIO *bio, const char *data, int size)
{
	long sent = link_write_socket(BIO_get_data(bio), (struct span){data, (size_t)size});
	BIO_clear_retry_flags(bio);
	if (sent == -EAGAIN || sent == 0)
		BIO_set_retry_write(bio);
	return sent <= 0 ? -1 : (int)sent;
}

static long control_link(BIO *bio, int request, long number, void *pointer)
{
	return request == BIO_CTRL_FLUSH ||
	       (request == BIO_CTRL_EOF && BIO_test_flags(bio, BIO_FLAGS_IN_EOF));
}

static int choose_protocol(SSL *tls, const unsigned char **chosen, unsigned char *chosen_size,
			   const unsigned char *offered, unsigned offered_size, void *unused)
{
	static bool was_explained;
	if (SSL_select_next_proto((unsigned char **)chosen, chosen_size, protocols, sizeof(protocols) - 1,
				  offered, offered_size) == OPENSSL_NPN_NEGOTIATED)
		return SSL_TLSEXT_ERR_OK;
	const struct passage *passage = SSL_get_app_data(tls);
	const char *why =
		"a host with HTTP rules or a secret takes HTTP/1.1 only, and the client needs HTTP/2 or "
		"another protocol";
	passage_deny(passage, "connect", "network.allow", why);
	// The alert alone would leave its user guessing.
	if (!was_explained)
		log_notice("refused a connection to %s: %s", host_rule_text(&passage->target).text, why);
	was_explained = true;
	return SSL_TLSEXT_ERR_ALERT_FATAL;
}

static SSL_CTX *make_context(const SSL_METHOD *method)
{
	SSL_CTX *context = SSL_CTX_new(method);
	if (!context)
		return NULL;
	SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
	// Many peers close without a word, and HTTP's own lengths show whether anything is missing.
	SSL_CTX_set_options(context,
			    SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
	SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
					  SSL_MODE_RELEASE_BUFFERS);
	SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
	SSL_CTX_set_num_tickets(context, 0);
	return context;
}

int tls_start(void)
{
	accepting = make_context(TLS_server_method());
	connecting = make_context(TLS_client_method());
	over_link = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "link");
	if (!accepting || !connecting || !over_link ||
	    SSL_CTX_set_alpn_protos(connecting, protocols, ONLY_FIRST_PROTOCOL) != 0)
		return -ENOMEM;
	BIO_meth_set_read(over_link, read_link);
	BIO_meth_set_write(over_link, write_link);
	BIO_meth_set_ctrl(over_link, control_link);
	SSL_CTX_set_alpn_select_cb(accepting, choose_protocol, NULL);
	SSL_CTX_set_verify(connecting, SSL_VERIFY_PEER, NULL);
	// A certificate in network.trust is trusted even if it is not a root.
	X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(connecting), X509_V_FLAG_PARTIAL_CHAIN);
	return 0;
}

static SSL *begin(struct link *link, SSL_CTX *context, const struct passage *passage)
{
	link->tls = SSL_new(context);
	BIO *bio = link->tls ? BIO_new(over_link) : NULL;
	if (!bio)
		return NULL;
	BIO_set_data(bio, link);
	BIO_set_init(bio, 1);
	SSL_set_bio(link->tls, bio, bio);
	return SSL_set_app_data(link->tls, (void *)passage) ? link->tls : NULL;
}

int tls_accept(struct link *link, const struct passage *passage)
{
	X509 *certificate = authority_issue(&passage->target);
	SSL *tls = certificate ? begin(link, accepting, passage) : NULL;
	if (!tls || !SSL_use_cert_and_key(tls, certificate, authority_server_key(), NULL, 1))
		return -ENOMEM;
	SSL_set_accept_state(tls);
	return 0;
}

static bool expect_host(SSL *tls, const struct host_rule *host)
{
	X509_VERIFY_PARAM *expected = SSL_get0_param(tls);
	X509_VERIFY_PARAM_set_hostflags(expected, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
	if (host->kind != HOST_NAME)
		return X509_VERIFY_PARAM_set1_ip_asc(expected, address_text(&host->address).text);
	return X509_VERIFY_PARAM_set1_host(expected, host->name.text, 0) &&
	       SSL_set_tlsext_host_name(tls, host->name.text);
}

int tls_connect(struct link *link, const struct passage *passage)
{
	if (!has_store) {
		X509_STORE *store = trust_make_store();
		if (!store)
			return -ENOMEM;
		SSL_CTX_set_cert_store(connecting, store);
		has_store = true;
	}
	SSL *tls = begin(link, connecting, passage);
	if (!tls || !expect_host(tls, &passage->target))
		return -ENOMEM;
	SSL_set_connect_state(tls);
	return 0;
}

void tls_end(struct link *link)
{
	SSL_free(link->tls);
	link->tls = NULL;
}

static long interpret(const struct link *link, int result)
{
	int error = SSL_get_error(link->tls, result);
	if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE)
		return -EAGAIN;
	if (error == SSL_ERROR_NONE || error == SSL_ERROR_ZERO_RETURN)
		return max_i64(result, 0);
	return link->error ? link->error : -EPROTO;
}

long tls_read(struct link *link, void *data, size_t size)
{
	ERR_clear_error();
	return interpret(link, SSL_read(link->tls, data, (int)size));
}

long tls_write(struct link *link, struct span data)
{
	ERR_clear_error();
	long sent = interpret(link, SSL_write(link->tls, data.at, (int)data.length));
	return sent ? sent : -EPIPE;
}

int tls_finish(struct link *link)
{
	if (!SSL_is_init_finished(link->tls))
		return 0;
	ERR_clear_error();
	int result = SSL_shutdown(link->tls);
	return result < 0 ? (int)interpret(link, result) : 0;
}

bool tls_was_established(const struct link *link)
{
	char finished;
	return SSL_get_peer_finished(link->tls, &finished, sizeof(finished)) > 0;
}

const char *tls_distrust(const struct link *link)
{
	long result = SSL_get_verify_result(link->tls);
	return result == X509_V_OK ? NULL : X509_verify_cert_error_string(result);
}
