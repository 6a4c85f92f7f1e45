/* Takes a report apart into points and remarks, which all point into one copy of its text. */
#include "host/cli/report/log.h"

#include "host/cli/report/tapline.h"
#include "lib/catalogue.h"

#define KEY_MAX REPORT_LINE_MAX /* a key may hold a list of CPUs */

static const struct {
	const char *name, *counted;
} verdicts[POINT_VERDICT_COUNT] = {
	[POINT_PASS] = { "pass", "passed" },
	[POINT_SKIP] = { "skip", "skipped" },
	[POINT_KNOWN] = { "known", "known" },
	[POINT_INCONCLUSIVE] = { "inconclusive", "inconclusive" },
	[POINT_UNFINISHED] = { "unfinished", "unfinished" },
	[POINT_FAIL] = { "fail", "failed" },
};

const char *point_verdict_name(enum point_verdict verdict)
{
	return verdicts[verdict].name;
}

/* This runs several times a line, and most answers are plain from the first bytes. */
static inline bool starts(const char *text, const char *prefix)
{
	while (*prefix && *text == *prefix)
		text++, prefix++;
	return !*prefix;
}

/* Removes `prefix` and the blanks after it from *text, if it is there. */
static inline bool eat(char **text, const char *prefix)
{
	if (!starts(*text, prefix))
		return false;
	for (*text += strlen(prefix); **text == ' ';)
		++*text;
	return true;
}

static struct remark parse_remark(char *text)
{
	char *colon = text + strcspn(text, ": ");

	if (starts(text, "cpu ") || starts(text, "caps ") || starts(text, "cpuid ") ||
	    starts(text, "left out:"))
		colon = text + strcspn(text, ":");
	if (colon[0] != ':' || (colon[1] && colon[1] != ' ') || colon - text > KEY_MAX)
		return (struct remark){ "", text };
	*colon = 0;
	return (struct remark){ text, colon + 1 + (colon[1] == ' ') };
}

static struct point parse_result(char *text)
{
	struct point p = { .reason = "", .verdict = eat(&text, "not") ? POINT_FAIL : POINT_PASS };
	char *directive;

	eat(&text, "ok");
	while (g_ascii_isdigit(*text))
		text++;
	p.id = text + strspn(text, " ");
	directive = strchr(text, '#') ? strstr(text, " # ") : NULL;
	if (!directive)
		return p;
	*directive = 0;
	directive += strlen(" # ");
	if (p.verdict == POINT_PASS && eat(&directive, "SKIP"))
		p.verdict = eat(&directive, "inconclusive:") ? POINT_INCONCLUSIVE : POINT_SKIP;
	else if (p.verdict == POINT_PASS && eat(&directive, "XFAIL"))
		p.verdict = POINT_KNOWN;
	p.reason = directive;
	return p;
}

struct parser {
	struct log *log;
	size_t details;
	const char *running, *refusal;
	bool dropped; /* the last result, so its details have no owner */
};

static void add_point(struct parser *p, struct point point)
{
	struct log *log = p->log;

	point.details = log->details + p->details;
	log->points[log->point_count++] = point;
	log->counts[point.verdict]++;
	p->running = NULL;
}

static bool is_known_id(const char *id)
{
	return g_strv_contains(catalogue_ids, id) || g_str_has_prefix(id, "require:") ||
	       !strcmp(id, "machine.cpus") || !strcmp(id, "machine.units") || !strcmp(id, "cpus");
}

/* In a damaged report, a name counts only if it is a check's, or if two lines agree on it. */
static void add_result(struct parser *p, struct point point)
{
	p->dropped = false;
	if (p->log->intact || (p->running && !strcmp(p->running, point.id)) ||
	    is_known_id(point.id)) {
		add_point(p, point);
	} else if (point.verdict == POINT_FAIL) {
		point.id = p->running && is_known_id(p->running) ? p->running : "(name lost)";
		add_point(p, point);
	} else {
		p->dropped = true;
	}
}

static void add_detail(struct parser *p, char *text)
{
	struct point *point = &p->log->points[p->log->point_count - 1];
	struct remark detail = parse_remark(text);
	struct exception other;

	p->log->details[p->details++] = detail;
	point->detail_count++;
	if (!point->left_out && !strcmp(detail.key, "left out")) {
		point->left_out = true;
		p->log->left_out++;
	}
	if (!point->partial && (point->verdict == POINT_PASS || point->verdict == POINT_KNOWN) &&
	    remark_exception(&detail, &other) &&
	    (other.verdict == POINT_SKIP || other.verdict == POINT_INCONCLUSIVE)) {
		point->partial = true;
		p->log->partial++;
	}
}

static void parse_line(struct parser *p, char *line)
{
	struct log *log = p->log;

	if (*line == 'o' || *line == 'n') {
		add_result(p, parse_result(line));
	} else if (eat(&line, TAP_START)) {
		p->running = line;
	} else if (eat(&line, TAP_BAIL)) {
		p->refusal = line;
	} else if (starts(line, TAP_DETAIL) && log->point_count) {
		if (!p->dropped)
			add_detail(p, line + strlen(TAP_DETAIL));
	} else if (eat(&line, TAP_FORMAT)) {
		char *build = strstr(line, " build ");

		log->facts[log->fact_count++] =
			(struct remark){ "build", build ? build + strlen(" build ") : line };
	} else if (!starts(line, REPORT_LAST_LINE) && eat(&line, "# ")) {
		log->facts[log->fact_count++] = parse_remark(line);
	}
}

static void parse(struct log *log, const struct boot *boot)
{
	struct parser p = { .log = log };
	size_t results = 1, comments = 0, details = 0; /* one more for an unfinished check */

	for (const char *line = log->text; *line; line = strchr(line, '\n') + 1) {
		results += *line != '#';
		comments += *line == '#' && !starts(line, TAP_START);
		details += starts(line, TAP_DETAIL);
	}
	log->strings = g_strdup(log->text);
	log->points = g_new(struct point, results);
	log->facts = g_new(struct remark, comments + 1);
	log->details = g_new(struct remark, details + 1);
	for (char *line = log->strings, *end; (end = strchr(line, '\n')); line = end + 1) {
		*end = 0;
		parse_line(&p, line);
	}

	if (!boot->number) {
		log->problem = g_strdup("no pmucheck report was found");
	} else if (!boot->closed && p.running && !is_known_id(p.running)) {
		log->problem =
			g_strdup_printf("%s, after \"" TAP_START "%s\"", boot->damage, p.running);
	} else if (!boot->closed && p.running) {
		log->problem = g_strdup_printf("%s, during %s", boot->damage, p.running);
		add_point(&p, (struct point){ .id = p.running,
					      .reason = "the report ends here",
					      .verdict = POINT_UNFINISHED });
	} else if (boot->damage && p.refusal) {
		log->problem = g_strdup_printf("%s; %s", p.refusal, boot->damage);
	} else if (boot->damage) {
		log->problem = g_strdup(boot->damage);
	} else if (boot->outcome == OUTCOME_ERROR) {
		log->problem = g_strdup(p.refusal ? p.refusal : "the firmware refused to run");
	}
}

struct log *log_from_scan(const char *name, const struct scan *scan)
{
	struct log *log = g_new0(struct log, 1);

	log->name = cli_printable(name);
	log->outcome = scan->kept.outcome;
	log->intact = scan->kept.number && !scan->kept.damage;
	log->boot = scan->kept.number;
	log->boots = scan->boots;
	memcpy(log->outcomes, scan->outcomes, sizeof(log->outcomes));
	log->text = g_strdup(scan->kept.text->str);
	parse(log, &scan->kept);
	return log;
}

void log_free(struct log *log)
{
	g_free(log->name);
	g_free(log->path);
	g_free(log->problem);
	g_free(log->text);
	g_free(log->points);
	g_free(log->facts);
	g_free(log->strings);
	g_free(log->details);
	g_free(log);
}

const char *remark_find(const struct remark *remarks, size_t count, const char *key)
{
	for (size_t i = 0; i < count; i++) {
		if (*remarks[i].key == *key && !strcmp(remarks[i].key, key))
			return remarks[i].value;
	}
	return NULL;
}

const char *log_fact(const struct log *log, const char *key)
{
	return remark_find(log->facts, log->fact_count, key);
}

const char *point_detail(const struct point *point, const char *key)
{
	return remark_find(point->details, point->detail_count, key);
}

bool remark_exception(const struct remark *remark, struct exception *out)
{
	for (enum point_verdict v = 0; v < POINT_UNFINISHED && !strcmp(remark->key, "also"); v++) {
		const char *p = remark->value;

		if (!g_str_has_prefix(p, verdicts[v].name))
			continue;
		p += strlen(verdicts[v].name);
		if (!g_str_has_prefix(p, " on ") || !g_ascii_isdigit(p[strlen(" on ")]))
			continue;
		p += strlen(" on ");
		*out = (struct exception){ v, { p, strcspn(p, ":") }, "" };
		p += out->cpus.length;
		out->reason = p + strspn(p, ": ");
		return true;
	}
	return false;
}

bool remark_is_raw(const struct remark *remark)
{
	return !strcmp(remark->key, "data") || g_str_has_prefix(remark->key, "cpuid ");
}

const char *log_complaint(const struct log *log)
{
	if (!log->problem && log->outcome == OUTCOME_SKIP)
		return "nothing was exercised";
	return log->problem;
}

char *log_describe_counts(const struct log *log)
{
	GString *out = g_string_new(NULL);

	g_string_printf(out, "%zu passed, %zu failed", log->counts[POINT_PASS],
			log->counts[POINT_FAIL]);
	for (int v = POINT_SKIP; v < POINT_FAIL; v++) {
		if (log->counts[v])
			g_string_append_printf(out, ", %zu %s", log->counts[v],
					       verdicts[v].counted);
	}
	if (log->partial)
		g_string_append_printf(out, "; %zu checked on only some CPUs", log->partial);
	if (log->left_out)
		g_string_append_printf(out, "; %zu with cases left out", log->left_out);
	return g_string_free(out, FALSE);
}

char *log_describe_boots(const struct log *log)
{
	const char *separator = " (";
	GString *out;

	if (log->boots < 2)
		return NULL;
	out = g_string_new(NULL);
	g_string_printf(out, "boot %" G_GUINT64_FORMAT " of %" G_GUINT64_FORMAT, log->boot,
			log->boots);
	for (enum outcome o = 0; o < OUTCOME_COUNT; o++) {
		if (!log->outcomes[o])
			continue;
		g_string_append_printf(out, "%s%" G_GUINT64_FORMAT " %s", separator,
				       log->outcomes[o], outcome_name(o));
		separator = ", ";
	}
	return g_string_free(g_string_append_c(out, ')'), FALSE);
}
