package trace

import (
	"strings"
	"sync"
)

// keywords may stand before a bracket without being a function.
const keywords = `all and any array as asymmetric between by case cube distinct else escape except exists filter first
	for from glob group having ilike in is like limit next not offset on or over placing rollup row rows sets similar
	some symmetric then to when where zone against binary regexp rlike xor`

// constants look like names, and win over a column that has the same one.
const constants = `null true false unknown user current_user session_user system_user current_role current_catalog
	current_schema current_date current_time current_timestamp localtime localtimestamp utc_date utc_time
	utc_timestamp`

// collectors make a value that depends on the order of their rows.
const collectors = `group_concat string_agg array_agg json_agg jsonb_agg json_object_agg json_group_array
	json_group_object json_arrayagg json_objectagg`

// aggregates fold all the rows of a query into one.
const aggregates = `count sum total avg min max`

// harmless functions and types compute from their arguments alone: they read no
// table, file or setting and change nothing.
const harmless = `
	count sum total avg min max group_concat string_agg array_agg bool_and bool_or every bit_and bit_or median mode
	stddev stddev_pop stddev_samp variance var_pop var_samp corr covar_pop covar_samp percentile percentile_cont
	percentile_disc grouping
	row_number rank dense_rank percent_rank cume_dist ntile lag lead first_value last_value nth_value
	cast coalesce nullif ifnull iif if greatest least typeof pg_typeof num_nulls num_nonnulls
	abs ceil ceiling floor round trunc sign mod div pow power sqrt cbrt exp ln log log2 log10 pi random width_bucket
	sin cos tan asin acos atan atan2 degrees radians
	length char_length character_length octet_length bit_length lower upper initcap trim ltrim rtrim btrim lpad rpad
	substr substring left right instr position strpos replace translate overlay reverse repeat concat concat_ws
	split_part starts_with format printf quote quote_ident quote_literal char chr ascii unicode hex unhex to_hex
	encode decode md5 sha256 regexp_replace regexp_match regexp_matches regexp_like regexp_count regexp_substr
	regexp_split_to_array string_to_array array_to_string
	date time datetime julianday unixepoch strftime timediff now age extract date_part date_trunc date_bin timezone
	to_char to_date to_number to_timestamp make_date make_time make_timestamp make_interval justify_interval
	current_timestamp clock_timestamp
	array_length array_position array_append array_cat array_remove cardinality unnest generate_series
	json jsonb json_extract json_array json_object json_type json_valid json_quote json_array_length json_group_array
	json_group_object json_agg jsonb_agg json_object_agg jsonb_object_agg json_build_object jsonb_build_object
	json_build_array jsonb_build_array to_json to_jsonb row_to_json json_typeof jsonb_typeof jsonb_array_length
	jsonb_pretty json_extract_path json_extract_path_text jsonb_extract_path jsonb_extract_path_text
	json_object_keys jsonb_object_keys jsonb_array_elements jsonb_array_elements_text
	to_tsvector to_tsquery plainto_tsquery websearch_to_tsquery ts_rank
	numeric decimal float varchar character varying bit timestamp timestamptz interval
	version sqlite_version current_database current_schema pg_size_pretty pg_relation_size pg_total_relation_size`

// harmlessInMySQL are further such functions, which the other databases lack.
const harmlessInMySQL = `
	year month day quarter week weekday weekofyear yearweek dayofweek dayofmonth dayofyear dayname monthname hour
	minute second curdate curtime current_date sysdate utc_date utc_timestamp date_format time_format str_to_date
	date_add date_sub adddate subdate addtime subtime datediff timestampdiff timestampadd last_day makedate to_days
	from_days unix_timestamp from_unixtime convert_tz time_to_sec sec_to_time period_diff
	std truncate rand isnull any_value convert double signed unsigned lcase ucase locate mid substring_index field
	find_in_set elt strcmp space regexp_instr match sha1 sha2 crc32 bin_to_uuid uuid_to_bin database
	json_unquote json_value json_query json_length json_keys json_contains json_contains_path json_arrayagg
	json_objectagg`

var (
	isKeyword, isConstant         = wordSet(keywords), wordSet(constants)
	isCollector, isAggregate      = wordSet(collectors), wordSet(aggregates)
	isHarmless, isHarmlessInMySQL = wordSet(harmless), wordSet(harmlessInMySQL)
)

func (d Dialect) isHarmless(function string) bool {
	return isHarmless(function) || d == MySQL && isHarmlessInMySQL(function)
}

func wordSet(words string) func(string) bool {
	set := sync.OnceValue(func() map[string]bool {
		set := map[string]bool{}
		for word := range strings.FieldsSeq(words) {
			set[word] = true
		}
		return set
	})
	return func(word string) bool { return set()[word] }
}

// rowFunction returns the columns of a harmless function in FROM, or "".
func rowFunction(dialect Dialect, name string) string {
	if dialect != PostgreSQL {
		if dialect == SQLite && (name == "json_each" || name == "json_tree") {
			return "key value type atom id parent fullkey path"
		}
		return ""
	}
	switch strings.Replace(name, "jsonb_", "json_", 1) {
	case "generate_series", "unnest", "regexp_split_to_table", "json_object_keys":
		return name
	case "json_each", "json_each_text":
		return "key value"
	case "json_array_elements", "json_array_elements_text":
		return "value"
	}
	return ""
}
