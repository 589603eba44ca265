// SPDX-License-Identifier: BSD-2-Clause
/*
 * Whether the settings are valid. This program has its own copy of the libraries' parsers and of
 * their trace, and reports what the parsers would trace in a program.
 */
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "checks.h"
#include "common/clock.h"
#include "common/macros.h"
#include "preload/base/policy.h"
#include "rsocket/core/config.h"

enum {
	MAX_COMPLAINTS = 40,
	COMPLAINT_SIZE = 768,
};

enum fault {
	FAULT_INVALID,
	FAULT_CLAMPED,
	FAULT_UNKNOWN,
};

struct state {
	struct settings settings;
	enum fault fault; /* the kind that the current step looks for */
	size_t count;	  /* may exceed MAX_COMPLAINTS */
	struct complaint {
		enum fault fault;
		char text[COMPLAINT_SIZE];
	} complaints[MAX_COMPLAINTS];
};

static bool has_complaint(const struct state *state, const char *part)
{
	for (size_t i = 0; i < state->count && i < MAX_COMPLAINTS; i++) {
		if (strstr(state->complaints[i].text, part))
			return true;
	}
	return false;
}

static void complain(struct state *state, const char *text)
{
	if (has_complaint(state, text) || state->count++ >= MAX_COMPLAINTS)
		return;
	state->complaints[state->count - 1].fault = state->fault;
	snprintf(state->complaints[state->count - 1].text, COMPLAINT_SIZE, "%s", text);
}

static void take_trace(void *state, enum rdma_log_level level, const void *id, const char *message)
{
	(void)level;
	(void)id;
	complain(state, message);
}

static void parse(struct settings *settings)
{
	const struct config *config = config_get();
	const struct policy *policy = policy_get();

	*settings = (struct settings){
		.is_known = true,
		.files = {
			{ "mem_default", config->sizes.receive_buffer },
			{ "wmem_default", config->sizes.send_buffer },
			{ "sqsize_default", config->sizes.send_queue },
			{ "rqsize_default", config->sizes.receive_queue },
			{ "inline_default", config->sizes.inline_data },
			{ "iomap_size", config->sizes.iomaps },
			{ "polling_time", (uint32_t)(config->polling_ns / NS_PER_US) },
		},
		.has_preload_rules = policy->rules.any,
	};
	settings_timeout();
	settings_acm_timeout();
	settings_path_cache_ttl();
	settings_local_paths();
	settings_map_loopback();
}

static void find_clamped_files(struct state *state, const char *directory)
{
	for (size_t i = 0; i < ARRAY_SIZE(state->settings.files); i++) {
		const struct setting *file = &state->settings.files[i];
		uint32_t written;

		if (!settings_read_number(directory, file->name, UINT32_MAX, &written) &&
		    written != file->value &&
		    !has_complaint(state, textf("%s/%s", directory, file->name)))
			complain(state, textf("%s/%s holds %u, but %u is used", directory,
					      file->name, written, file->value));
	}
}

static void compare_variable(struct state *state, const char *name, uint32_t written, uint32_t used)
{
	if (written && written != used)
		complain(state, textf("%s is %u, but %u is used", name, written, used));
}

static void find_clamped_variables(struct state *state)
{
	const uint32_t *written = policy_get()->sizes;
	struct sizes used = { .send_queue = written[RDMA_SQSIZE],
			      .receive_queue = written[RDMA_RQSIZE],
			      .inline_data = written[RDMA_INLINE] };

	sizes_clamp(&used);
	compare_variable(state, "RS_SQ_SIZE", written[RDMA_SQSIZE], used.send_queue);
	compare_variable(state, "RS_RQ_SIZE", written[RDMA_RQSIZE], used.receive_queue);
	compare_variable(state, "RS_INLINE", written[RDMA_INLINE], used.inline_data);
}

static void find_unknown_files(struct state *state, const char *directory)
{
	struct dirent **entries;
	const int count = scandir(directory, &entries, NULL, alphasort);

	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;
		bool is_known = name[0] == '.' || !strcmp(name, "preload_config");

		for (size_t j = 0; j < ARRAY_SIZE(state->settings.files); j++)
			is_known |= !strcmp(name, state->settings.files[j].name);
		if (!is_known)
			complain(state, textf("%s/%s is not read", directory, name));
	}
}

static void find_unknown_variables(struct state *state)
{
	static const char prefix[] = "RDMACM_";
	/* A test holds this list against docs/settings.md. */
	static const char known[] =
		" ACM_DIR ACM_TIMEOUT_MS LOG LOG_FILE LOOPBACK_ADDR LOOPBACK_PROT PATH_CACHE_MS"
		" PRELOAD_AFTER_BYTES PRELOAD_CONNECT_MS PRELOAD_FALLBACK PRELOAD_LISTEN"
		" PRELOAD_ROUTERS RSOCKET_DIR TIMEOUT_MS ";

	for (char **entry = environ; *entry; entry++) {
		const char *name = textf("%.*s", (int)strcspn(*entry, "="), *entry);

		if (!strncmp(name, prefix, strlen(prefix)) &&
		    !strstr(known, textf(" %s ", name + strlen(prefix))))
			complain(state, textf("%s is not read", name));
	}
}

/* This is a job, because a file may be on a dead file system. So it frees nothing. */
static void read_settings(void *argument)
{
	struct state *state = argument;
	const char *directory = settings_rsocket_dir();
	const char *chosen = getenv("RDMACM_RSOCKET_DIR");

	attempt_step("read them");
	attempt_check(rdma_set_log_callback(RDMA_LOG_ERROR, take_trace, state));
	state->fault = FAULT_INVALID;
	if (chosen && !strcmp(chosen, directory) && access(directory, F_OK))
		complain(state,
			 textf("RDMACM_RSOCKET_DIR names %s: %s", directory, strerror(errno)));
	parse(&state->settings);

	state->fault = FAULT_CLAMPED;
	find_clamped_files(state, directory);
	find_clamped_variables(state);

	state->fault = FAULT_UNKNOWN;
	find_unknown_files(state, directory);
	find_unknown_variables(state);
}

void check_settings(struct report *report, int timeout_ms)
{
	static const struct {
		enum severity severity;
		const char *code, *fix;
	} advice[] = {
		[FAULT_INVALID] = { SEVERITY_WARNING, "setting-invalid", "correct or remove it" },
		[FAULT_CLAMPED] = { SEVERITY_NOTE, "setting-clamped",
				    "choose a value in its range" },
		[FAULT_UNKNOWN] = { SEVERITY_NOTE, "setting-unknown", "check its spelling" },
	};
	static struct state state;
	const struct attempt attempt =
		attempt_run(read_settings, &state, sizeof(state), timeout_ms);

	report->settings = state.settings;
	for (size_t i = 0; i < state.count && i < MAX_COMPLAINTS; i++) {
		const enum fault fault = state.complaints[i].fault;

		add_finding(report, advice[fault].severity, advice[fault].code, "settings",
			    textf("%s", state.complaints[i].text),
			    textf("%s; settings.md in the documentation lists the settings",
				  advice[fault].fix));
	}
	if (state.count > MAX_COMPLAINTS)
		add_finding(report, SEVERITY_NOTE, "settings-unchecked", "settings",
			    textf("only the first %d findings are shown", MAX_COMPLAINTS),
			    textf("see to those, and run this again"));
	if (attempt.error)
		add_finding(report, SEVERITY_WARNING, "settings-unchecked", "settings",
			    textf("cannot %s: %s", attempt.step, attempt.cause),
			    textf("check the files in %s, which programs wait for too",
				  settings_rsocket_dir()));
}
