/* SPDX-License-Identifier: BSD-3-Clause */
/* Which hosts a server lets in, and whom it names. */
#include "base/allow_list.h"
#include "unit.h"

#include <netdb.h>
#include <stdio.h>

static struct rb_allow_list allow_list;
static char visits[256];

static void keep(void *context, const char *address, bool admitted)
{
	size_t used = strlen(context);

	snprintf(visits + used, sizeof(visits) - used, "%c%s ", admitted ? '+' : '-', address);
}

static int allow(const char *list, struct rb_error *error)
{
	struct rb_server_config config = {
		.endpoint.context = visits, .allow = list, .visited = keep};

	*visits = '\0';
	return rb_allow_list_init(&allow_list, &config, error);
}

static bool admits(const char *address)
{
	struct addrinfo *peer;

	assert_int_equal(
		getaddrinfo(address, "4711", &(struct addrinfo){.ai_flags = AI_NUMERICHOST}, &peer),
		0);
	bool admitted = rb_allow_list_admits(&allow_list, peer->ai_addr);

	freeaddrinfo(peer);
	return admitted;
}

static void each_spelling_of_a_listed_host_is_let_in(void **state)
{
	(void)state;
	assert_int_equal(allow("192.0.2.1 , 2001:DB8:0::1,localhost", &(struct rb_error){0}), 0);
	assert_true(admits("192.0.2.1") && admits("::ffff:192.0.2.1"));
	assert_true(admits("2001:db8::1") && admits("127.0.0.1"));
	assert_false(admits("192.0.2.11") || admits("::192.0.2.1") || admits("2001:db8::2"));
	assert_false(rb_allow_list_admits(&allow_list, &(struct sockaddr){.sa_family = AF_IB}));
}

static void a_stranger_is_named_once_and_the_client_too(void **state)
{
	(void)state;
	assert_int_equal(allow("192.0.2.1", &(struct rb_error){0}), 0);
	assert_false(admits("192.0.2.2") || admits("2001:db8::2") || admits("192.0.2.2"));
	assert_true(admits("192.0.2.1"));
	rb_allow_list_report_client(&allow_list);
	assert_string_equal(visits, "-192.0.2.2 -2001:db8::2 +192.0.2.1 ");
}

static void with_no_list_anyone_is_let_in(void **state)
{
	(void)state;
	assert_int_equal(allow(NULL, &(struct rb_error){0}), 0);
	assert_true(admits("192.0.2.9"));
}

static void a_bad_list_lets_nobody_in(void **state)
{
	char many[1024] = "192.0.2.100";
	const char *const bad[] = {"", " ", "192.0.2.1,", "0.0.0.0", "::", many};

	(void)state;
	for (int i = 1; i <= RB_MAX_ALLOWED; i++)
		snprintf(many + strlen(many), sizeof(many) - strlen(many), ",192.0.2.%d", i);
	for (size_t i = 0; i < sizeof(bad) / sizeof(*bad); i++) {
		struct rb_error error = {0};

		assert_int_equal(allow(bad[i], &error), -1);
		assert_int_equal(error.code, EINVAL);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_spelling_of_a_listed_host_is_let_in),
		cmocka_unit_test(a_stranger_is_named_once_and_the_client_too),
		cmocka_unit_test(with_no_list_anyone_is_let_in),
		cmocka_unit_test(a_bad_list_lets_nobody_in),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
