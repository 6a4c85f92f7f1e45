/* JSON. Logs are built and written one at a time, so that a thousand take no more memory. */
#include <jansson.h>
#include <stdlib.h>

#include "host/cli/report/format.h"

static json_t *remarks_json(const struct remark *remarks, size_t count)
{
	json_t *list = json_array();

	for (size_t i = 0; i < count; i++)
		json_array_append_new(list, json_pack("{ss ss}", "key", remarks[i].key, "value",
						      remarks[i].value));
	return list;
}

static json_t *point_json(const struct point *p)
{
	json_t *json =
		json_pack("{ss ss ss*}", "id", p->id, "verdict", point_verdict_name(p->verdict),
			  "reason", *p->reason ? p->reason : NULL);

	if (p->partial)
		json_object_set_new(json, "partial", json_true());
	if (p->left_out)
		json_object_set_new(json, "left_out", json_true());
	if (p->detail_count)
		json_object_set_new(json, "details", remarks_json(p->details, p->detail_count));
	return json;
}

static json_t *log_json(const struct log *log)
{
	json_t *checks = json_array(), *counts = json_object();

	for (enum point_verdict v = 0; v < POINT_VERDICT_COUNT; v++)
		json_object_set_new(counts, point_verdict_name(v),
				    json_integer((json_int_t)log->counts[v]));
	json_object_set_new(counts, "partial", json_integer((json_int_t)log->partial));
	json_object_set_new(counts, "left_out", json_integer((json_int_t)log->left_out));
	for (size_t i = 0; i < log->point_count; i++)
		json_array_append_new(checks, point_json(&log->points[i]));
	return json_pack("{ss ss si sb ss? sI sI so so so}", "name", log->name, "verdict",
			 outcome_name(log->outcome), "status", outcome_status(log->outcome),
			 "intact", log->intact, "problem", log->problem, "boot",
			 (json_int_t)log->boot, "boots", (json_int_t)log->boots, "counts", counts,
			 "facts", remarks_json(log->facts, log->fact_count), "checks", checks);
}

void format_json(FILE *out, struct log *const *logs, size_t count)
{
	enum outcome worst = worst_outcome(logs, count);

	fprintf(out, "{\"format\": 1, \"verdict\": \"%s\", \"status\": %d, \"logs\": [\n",
		outcome_name(worst), outcome_status(worst));
	for (size_t l = 0; l < count; l++) {
		json_t *json = log_json(logs[l]);
		char *text = json_dumps(json, count == 1 ? JSON_INDENT(2) : 0);

		fprintf(out, "%s%s\n", text, l + 1 < count ? "," : "");
		free(text);
		json_decref(json);
	}
	fputs("]}\n", out);
}
