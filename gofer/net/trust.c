#include "gofer/net/trust.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/sha.h>

#include "gofer/net/authority.h"
#include "gofer/net/base64.h"

#define PEM_LINE_BYTES 48
#define JAVA_STORE_MAGIC 0xfeedfeed
#define JAVA_STORE_VERSION 2
#define JAVA_TRUSTED_ENTRY 2
// Java's format has this between the password and the content, in what its checksum covers.
#define JAVA_STORE_SALT "Mighty Aphrodite"

// Blobs of DER: the host's, then those of network.trust, then the authority's. Most are never parsed.
static struct buffer certificates;
static size_t added_start, added_end, certificate_count;

static struct cursor certificates_between(size_t start, size_t end)
{
	return cursor_over(buffer_text(&certificates) + start, end - start);
}

static struct span next_certificate(struct cursor *list)
{
	struct cursor blob = cursor_blob(list);
	return (struct span){(const char *)blob.at, blob.left};
}

static X509 *parse(struct span der)
{
	const unsigned char *at = (const unsigned char *)der.at;
	return d2i_X509(NULL, &at, (long)der.length);
}

static void keep(const unsigned char *der, long size)
{
	buffer_add_blob(&certificates, der, (size_t)size);
	certificate_count++;
}

// Takes over `source`. False unless it was read to its end.
static bool read_pem(BIO *source)
{
	unsigned char *der;
	long size;
	ERR_clear_error();
	while (source && PEM_bytes_read_bio(&der, &size, NULL, PEM_STRING_X509, source, NULL, "")) {
		keep(der, size);
		OPENSSL_free(der);
	}
	BIO_free(source);
	return ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
}

static bool read_added(const struct buffer *pem)
{
	bool is_valid = read_pem(BIO_new_mem_buf(buffer_text(pem), (int)pem->length));
	for (struct cursor list = certificates_between(added_start, certificates.length);
	     is_valid && list.left && !certificates.failed;) {
		X509 *certificate = parse(next_certificate(&list));
		is_valid = certificate;
		X509_free(certificate);
	}
	return is_valid;
}

int trust_start(const struct network_policy *policy, struct failure *failure)
{
	if (policy->system_bundle)
		read_pem(BIO_new_file(policy->system_bundle, "re"));
	added_start = certificates.length;
	if (!read_added(&policy->trusted))
		return refuse(failure,
			      "network.trust: a certificate is damaged; `openssl x509 -in FILE` shows "
			      "whether a file can be read");
	added_end = certificates.length;

	unsigned char *der = NULL;
	int size = authority_certificate() ? i2d_X509(authority_certificate(), &der) : 0;
	if (size > 0)
		keep(der, size);
	OPENSSL_free(der);
	return certificates.failed || size < 0 ? out_of_memory(failure) : 0;
}

X509_STORE *trust_make_store(void)
{
	X509_STORE *store = X509_STORE_new();
	for (struct cursor list = certificates_between(0, added_end); store && list.left;) {
		X509 *certificate = parse(next_certificate(&list));
		if (certificate)
			X509_STORE_add_cert(store, certificate);
		X509_free(certificate);
	}
	return store;
}

static void write_pem(struct cursor list, struct buffer *out)
{
	while (list.left) {
		buffer_add_text(out, "-----BEGIN CERTIFICATE-----\n");
		for (struct span rest = next_certificate(&list); rest.length;) {
			struct span line = {rest.at, min_size(rest.length, PEM_LINE_BYTES)};
			base64_encode(line, out);
			buffer_add_text(out, "\n");
			rest = span_from(rest, line.length);
		}
		buffer_add_text(out, "-----END CERTIFICATE-----\n");
	}
}

static void write_chromium_policy(struct cursor list, struct buffer *out)
{
	buffer_add_text(out, "{\"CACertificates\": [");
	while (list.left) {
		buffer_add_text(out, "\"");
		base64_encode(next_certificate(&list), out);
		buffer_add_text(out, list.left ? "\", " : "\"");
	}
	buffer_add_text(out, "]}\n");
}

static void add_java_text(struct buffer *out, const char *text)
{
	buffer_add_u16(out, htobe16((uint16_t)strlen(text)));
	buffer_add_text(out, text);
}

// As JKS, which every Java reads, and for which OpenSSL has no call.
static void write_java_store(struct cursor list, struct buffer *out)
{
	SCOPED_BUFFER struct buffer summed = {0};
	for (const char *letter = JAVA_STORE_PASSWORD; *letter; letter++)
		buffer_add_u16(&summed, htobe16((uint16_t)*letter));
	buffer_add_text(&summed, JAVA_STORE_SALT);
	size_t start = summed.length;
	buffer_add_u32(&summed, htobe32(JAVA_STORE_MAGIC));
	buffer_add_u32(&summed, htobe32(JAVA_STORE_VERSION));
	buffer_add_u32(&summed, htobe32((uint32_t)certificate_count));
	for (unsigned number = 0; list.left; number++) {
		struct span der = next_certificate(&list);
		char alias[sizeof("certificate-4294967295")];
		snprintf(alias, sizeof(alias), "certificate-%u", number);
		buffer_add_u32(&summed, htobe32(JAVA_TRUSTED_ENTRY));
		add_java_text(&summed, alias);
		buffer_add_u64(&summed, 0); // when it was added
		add_java_text(&summed, "X.509");
		buffer_add_u32(&summed, htobe32((uint32_t)der.length));
		span_add(&summed, der);
	}
	unsigned char sum[SHA_DIGEST_LENGTH];
	if (summed.failed || !SHA1((const unsigned char *)summed.data, summed.length, sum)) {
		out->failed = true;
		return;
	}
	span_add(out, span_from(span_of_buffer(&summed), start));
	buffer_add(out, sum, sizeof(sum));
}

void trust_write_file(enum trust_file file, struct buffer *out)
{
	bool has_all = file == TRUST_BUNDLE || file == TRUST_JAVA;
	struct cursor list = certificates_between(has_all ? 0 : added_start, certificates.length);
	if (file == TRUST_JAVA)
		write_java_store(list, out);
	else if (file == TRUST_CHROMIUM)
		write_chromium_policy(list, out);
	else
		write_pem(list, out);
}
