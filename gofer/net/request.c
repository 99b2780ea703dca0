#include "gofer/net/request.h"

#include "base/alloc.h"
#include "base/escape.h"
#include "gofer/net/secrets.h"
#include "policy/url_path.h"

void reply_write(enum http_status status, const char *text, bool without_body, struct buffer *out)
{
	const char *phrase = status == STATUS_FORBIDDEN     ? "Forbidden"
			     : status == STATUS_BAD_REQUEST ? "Bad Request"
							    : "Bad Gateway";
	buffer_printf(out,
		      "HTTP/1.1 %d %s\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: %zu\r\n"
		      "Connection: close\r\n\r\n",
		      status, phrase, strlen("sentryrun: \n") + strlen(text));
	if (!without_body)
		buffer_printf(out, "sentryrun: %s\n", text);
}

static bool is_method(const struct request *request, const char *method)
{
	return strcmp(request->head->method, method) == 0;
}

static bool names_target(const struct passage *passage, struct span authority)
{
	struct host_text copy = {0};
	struct host_rule host;
	if (authority.length >= sizeof(copy.text))
		return false;
	memcpy(copy.text, authority.at, authority.length);
	return !host_rule_parse(copy.text, &host) && host_rule_same_host(&host, &passage->target);
}

// Takes the path, without the query. False if the target names another host, or is no path.
static bool take_path(const struct request *request, struct span *path)
{
	struct span target = request->head->target;
	if (span_starts(target, "http://") || span_starts(target, "https://")) {
		span_take_until(&target, "/");
		target = span_from(target, strlen("//"));
		if (!names_target(request->passage, span_take_until(&target, "/?")))
			return false;
	} else if (target.at[0] != '/' && !(span_is(target, "*") && is_method(request, "OPTIONS"))) {
		return false;
	}
	*path = span_take_until(&target, "?");
	if (!path->length)
		*path = span_of_text("/");
	return true;
}

// A proxy in front of the server would drop the fields that Connection names.
static bool hides_framing(const struct http_head *head)
{
	for (size_t i = 0; i < head->field_count; i++) {
		struct span list = head->fields[i].value;
		while (span_is(head->fields[i].name, "Connection") && list.length) {
			if (http_field_is_structural(span_take_until(&list, ", \t")))
				return true;
			list = span_from(list, list.length > 0);
		}
	}
	return false;
}

// Many frameworks act on the method or the path that one of these fields names.
static bool overrides_method(struct span name)
{
	return http_name_resembles(name, "X-HTTP-Method-Override") ||
	       http_name_resembles(name, "X-HTTP-Method") || http_name_resembles(name, "X-Method-Override");
}

static bool overrides_path(struct span name)
{
	return http_name_resembles(name, "X-Original-URL") || http_name_resembles(name, "X-Rewrite-URL");
}

static bool allows_every_method(const struct request *request, const char *path)
{
	const struct passage *passage = request->passage;
	const struct http_head *head = request->head;
	for (const struct http_field *field = head->fields; field < head->fields + head->field_count;
	     field++) {
		if (!overrides_method(field->name))
			continue;
		SCOPED_MEM char *method = mem_strndup(field->value.at, field->value.length);
		if (!method || !network_allows_request(passage->policy, &passage->target, method, path))
			return false;
	}
	return network_allows_request(passage->policy, &passage->target, head->method, path);
}

static bool rules_allow(const struct request *request, const char *path)
{
	const struct http_head *head = request->head;
	for (size_t i = 0; i < head->field_count; i++) {
		if (!overrides_path(head->fields[i].name))
			continue;
		struct span target = head->fields[i].value, named = span_take_until(&target, "?#");
		SCOPED_MEM char *other = mem_strndup(named.at, named.length);
		if (!other || !allows_every_method(request, other))
			return false;
	}
	return allows_every_method(request, path);
}

// STATUS_OK, or the status of the refusal, with the reason in `why`.
static enum http_status judge(struct request *request, struct buffer *path, struct buffer *why)
{
	const struct passage *passage = request->passage;
	const struct http_head *head = request->head;
	struct span host, found;
	if (!http_body_start(&request->body, head, true) || hides_framing(head)) {
		buffer_add_text(why, "the length of the request can be read in more than one way");
		return STATUS_BAD_REQUEST;
	}
	if (http_find_field(head, "Host", &host) != 1 || !names_target(passage, host) ||
	    !take_path(request, &found) || is_method(request, "CONNECT")) {
		buffer_printf(why,
			      "network.allow opened this connection for %s, and the request is not for "
			      "that host alone",
			      host_rule_text(&passage->target).text);
		return STATUS_FORBIDDEN;
	}
	span_add(path, found);
	if (!passage->is_inspected || rules_allow(request, buffer_text(path)))
		return STATUS_OK;
	buffer_printf(why, "%s %s is refused by network.allow, which has ", head->method,
		      escaped(buffer_text(path)).text);
	network_describe_limits(passage->policy, &passage->target, why);
	if (!url_path_is_clear(buffer_text(path)))
		buffer_add_text(why, "; servers differ on what this path means, so it matches no pattern");
	return STATUS_FORBIDDEN;
}

// After a switch of protocols nothing more can be checked. HTTP/2 and TLS would carry further requests.
static bool may_upgrade(const struct request *request)
{
	struct span protocol;
	if (http_find_field(request->head, "Upgrade", &protocol) != 1)
		return false;
	return span_is(protocol, "websocket") ||
	       !(request->passage->is_inspected || span_holds(protocol, "h2") ||
		 span_holds(protocol, "http") || span_holds(protocol, "tls"));
}

// A server that expects no body may leave it unread, and take it for the next request.
static bool has_unexpected_body(const struct request *request)
{
	return request->body.state != BODY_DONE && !is_method(request, "POST") &&
	       !is_method(request, "PUT") && !is_method(request, "PATCH");
}

static bool is_left_out(const struct request *request, struct span name)
{
	if (span_is(name, "Upgrade") || span_is(name, "HTTP2-Settings"))
		return !(request->traits & REQUEST_UPGRADES);
	if (http_name_resembles(name, "Accept-Encoding") ||
	    http_name_resembles(name, "Sec-WebSocket-Extensions"))
		return request->passage->has_secrets;
	return span_is(name, "Connection") && has_unexpected_body(request);
}

static void write_head(const struct request *request, struct secret_swap *swap, struct buffer *out)
{
	const struct http_head *head = request->head;
	span_add(out, head->first_line);
	for (const struct http_field *field = head->fields; field < head->fields + head->field_count;
	     field++) {
		if (http_field_is_structural(field->name))
			span_add(out, field->line);
		else if (!is_left_out(request, field->name))
			secret_swap_add_field(swap, field, out);
	}
	// A value in a compressed reply could not be masked.
	if (request->passage->has_secrets)
		buffer_add_text(out, "Accept-Encoding: identity\r\n");
	if (has_unexpected_body(request))
		buffer_add_text(out, "Connection: close\r\n");
	buffer_add_text(out, "\r\n");
}

// The answer to these two is the request itself.
static bool is_echoing_method(struct span method)
{
	return span_is(method, "TRACE") || span_is(method, "TRACK");
}

static bool is_echoed(const struct http_head *head)
{
	for (size_t i = 0; i < head->field_count; i++)
		if (overrides_method(head->fields[i].name) && is_echoing_method(head->fields[i].value))
			return true;
	return is_echoing_method(span_of_text(head->method));
}

static void forward(const struct request *request, struct buffer *out)
{
	struct secret_swap swap = {0};
	if (request->passage->has_secrets && !is_echoed(request->head))
		out->failed |= secret_swap_start(&swap, request->passage, request->over_tls) < 0;
	write_head(request, &swap, out);
	if (!out->failed)
		secret_swap_report(&swap, request->passage);
	secret_swap_free(&swap);
}

bool request_admit(struct request *request, struct buffer *out)
{
	SCOPED_BUFFER struct buffer path = {0};
	SCOPED_BUFFER struct buffer why = {0};
	enum http_status status = judge(request, &path, &why);
	out->failed |= path.failed;
	request->traits = (is_method(request, "HEAD") ? REQUEST_IS_HEAD : 0) |
			  (request->head->is_old ? REQUEST_IS_OLD : 0) |
			  (may_upgrade(request) ? REQUEST_UPGRADES : 0);
	if (status != STATUS_OK) {
		passage_deny(request->passage, "request", "network.allow", buffer_text(&why));
		reply_write(status, buffer_text(&why), request->traits & REQUEST_IS_HEAD, out);
		return false;
	}
	passage_report(request->passage, REPORT_REQUEST, request->head->method, buffer_text(&path));
	forward(request, out);
	return true;
}
