package features

import "regexp"

// What a column's name says of it, where its values leave doubt.
var (
	identifierName = regexp.MustCompile(`(?i:^((.*[ _.-])?id|index|row|rownames|unnamed: 0)$)|[a-z]I[dD]$`)
	counterName    = regexp.MustCompile(`(?i)^(#|№|n[oº°r]|num|number|nummer|n[uú]m[eé]ro|номер|` +
		`s[ ._]*(l|r)?[ ._]*no|serial([ ._]*no)?|(row|record|case|sample|run|line|lfd)[ ._]*(no|nr|num|number)|obs|` +
		`序号|序號|编号|編號|番号|번호)\.?$`)
	// Values alone cannot tell a counter from a step in time, or from a setting that was raised in steps.
	// R calls its row names X.
	stepName = regexp.MustCompile(`^(x|[tT]|[xXtT]\d)$|(?i)time|step|year|month|week|day|hour|minute|` +
		`second|period|cycle|epoch|quarter|(^|[ _.-])age|dose|zeit|jahr|monat|woche|` +
		`^tag|année|^mois$|jour|temps|año|^mes$|día|tiempo|` +
		`год|день|время|[年月周日天时時秒期步]|` +
		`depth|load|quantity|qty|size|length|width|height|weight|dist|speed|` +
		`temp|level|price|[(\[].+[)\]]$|_(m|cm|mm|km|g|kg|s|ms)$`)
	yearName = regexp.MustCompile(`(?i)^(year|jahr|année|año|ano|год|年[份度]?)$`)

	personName = regexp.MustCompile(`(?i)^(cust(omer)?|client|patient|subj(ect)?|user|person|participant|member|` +
		`student|employee|account|respondent|individual|household|specimen|` +
		`kunden?|proband|paciente|cliente|客户|顾客|患者|病人|用户|受试者)` +
		`[ _.-]*(id|no|nr|num|number|nummer|code|key|name|#|编?号)?$|^(id|(sample|animal)[ _.-]*id|学号)$`)
	postcodeName = regexp.MustCompile(`(?i)zip|post[ _.-]*(code|al)|plz|邮编`)
	placeName    = regexp.MustCompile(postcodeName.String() +
		`|shop|store|branch|city|town|district|region|neighbo|店|城市|地区`)
)
