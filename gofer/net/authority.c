#include "gofer/net/authority.h"

#include <errno.h>
#include <openssl/x509v3.h>
#include <string.h>

#include "base/alloc.h"
#include "base/hash.h"

#define CURVE "P-256"
#define SERIAL_BITS 127
#define DAY (24L * 60 * 60)
// Browsers refuse a certificate that lasts much longer.
#define LIFETIME (360 * DAY)
#define CACHE_SIZE 64

struct extension {
	int id;
	const char *value;
};

struct order {
	const char *name;
	EVP_PKEY *key;
	struct extension extensions[6]; // ends at an empty one
};

static EVP_PKEY *authority_key, *server_key;
static X509 *authority;

static struct {
	struct host_rule host;
	X509 *certificate;
} cache[CACHE_SIZE];

static bool set_random_serial(X509 *certificate)
{
	BIGNUM *serial = BN_new();
	bool done = serial && BN_rand(serial, SERIAL_BITS, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
		    BN_to_ASN1_INTEGER(serial, X509_get_serialNumber(certificate));
	BN_free(serial);
	return done;
}

static bool add_extensions(X509 *certificate, X509 *issuer, const struct extension *extensions)
{
	X509V3_CTX context = {0};
	X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
	bool done = true;
	for (; done && extensions->value; extensions++) {
		X509_EXTENSION *made =
			X509V3_EXT_nconf_nid(NULL, &context, extensions->id, extensions->value);
		done = made && X509_add_ext(certificate, made, -1);
		X509_EXTENSION_free(made);
	}
	return done;
}

// The first one is the authority's own.
static X509 *sign(const struct order *order)
{
	X509 *certificate = X509_new();
	X509 *issuer = authority ? authority : certificate;
	if (certificate && X509_set_version(certificate, X509_VERSION_3) && set_random_serial(certificate) &&
	    X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName, MBSTRING_ASC,
				       (const unsigned char *)order->name, -1, -1, 0) &&
	    X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
	    X509_gmtime_adj(X509_getm_notBefore(certificate), -DAY) &&
	    X509_gmtime_adj(X509_getm_notAfter(certificate), LIFETIME) &&
	    X509_set_pubkey(certificate, order->key) &&
	    add_extensions(certificate, issuer, order->extensions) &&
	    X509_sign(certificate, authority_key, EVP_sha256()))
		return certificate;
	X509_free(certificate);
	return NULL;
}

int authority_start(void)
{
	authority_key = EVP_EC_gen(CURVE);
	server_key = EVP_EC_gen(CURVE);
	if (!authority_key || !server_key)
		return -ENOMEM;
	authority = sign(&(struct order){"sentryrun authority for one run",
					 authority_key,
					 {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
					  {NID_key_usage, "critical,keyCertSign"},
					  {NID_subject_key_identifier, "hash"}}});
	return authority ? 0 : -ENOMEM;
}

X509 *authority_certificate(void)
{
	return authority;
}

EVP_PKEY *authority_server_key(void)
{
	return server_key;
}

X509 *authority_issue(const struct host_rule *host)
{
	SCOPED_MEM char *name = host->kind == HOST_NAME
					? mem_printf("DNS:%s", host->name.text)
					: mem_printf("IP:%s", address_text(&host->address).text);
	if (!name)
		return NULL;
	size_t slot = hash_bytes(name, strlen(name), 0) % CACHE_SIZE;
	if (cache[slot].certificate && host_rule_same_host(&cache[slot].host, host))
		return cache[slot].certificate;
	X509_free(cache[slot].certificate);
	cache[slot].host = *host;
	cache[slot].certificate = sign(&(struct order){"inspected by sentryrun",
						       server_key,
						       {{NID_subject_alt_name, name},
							{NID_key_usage, "critical,digitalSignature"},
							{NID_ext_key_usage, "serverAuth"},
							{NID_subject_key_identifier, "hash"},
							{NID_authority_key_identifier, "keyid"}}});
	return cache[slot].certificate;
}
