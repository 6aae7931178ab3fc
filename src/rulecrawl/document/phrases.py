"""The words and markers by which `notices` knows a page.

Patterns are kept as source, so that importing them compiles nothing. They are matched against
text in lower case, and every repeat in them is bounded or possessive, so a search is linear.
"""

CHALLENGE_HEADERS = {
    b"cf-mitigated": (b"challenge",),
    b"x-amzn-waf-action": (b"challenge", b"captcha"),
    b"x-vercel-mitigated": (b"challenge",),
}
# Elements that only a vendor's own interstitial has. A widget or a passive script is not one.
CHALLENGE_ELEMENTS = (
    "#cf-challenge-running, .cf-browser-verification, form#challenge-form[action*=__cf_chl], "
    "#challenge-error-text, #sec-if-cpt-container, #px-captcha, script#anubis_challenge, "
    "#ddg-captcha, #slg-box, #aliyunwaf_challenge, meta[name^=aliyun_waf_], "
    "iframe#main-iframe[src*=_Incapsula_Resource], iframe[src*='captcha-delivery.com/'], "
    "form[action*='/errors/validateCaptcha'], form#captcha-form input[name=continue], "
    "script[src*='/.safeline/challenge/'], script[src*='/ddos-guard/js-challenge/'], "
    "script[src*='captcha-delivery.com/'], script[src*='captcha.px-cdn.net/']"
)
# Source that only an interstitial has, on a page with next to no text. Case matters.
CHALLENGE_SOURCE = (
    *(b"_cf_chl_opt", b"gokuProps", b"sucuri_cloudproxy_js", b"/_sec/verify?provider="),
    *(b"_____tmd_____/punish", b"waf.tencent.com/501", b"waf-static.tencent.com/501"),
    *(b"geo.captcha-delivery.com/", b"errors.aliyun.com/images", b"/.safeline/static/"),
)
# Source that vendors also add to real pages, so it counts only where there is nothing else.
LONE_SOURCE = (
    *(b"acw_sc__v2", b"var arg1=", b"__jsl_clearance", b"document.cookie=('_')+('_')+('j')"),
    *(b"$_ts", b"_Incapsula_Resource", b"bobcmn", b"/TSPD/", b"x5secdata", b"EO_Bot_Ssid"),
    *(b"TencentCaptcha", b"initGeetest", b"slowAES.decrypt", b"btwaf=", b"security_verify_"),
)
# The whole title of an interstitial. A book may have it too, so it needs a sentence beside it.
CHALLENGE_TITLE = (
    r"(?:just a moment|one moment, please|one more step|please wait|attention required"
    r"|checking your browser|access denied|access to this page has been denied|request rejected"
    r"|(?:human|bot|security) (?:verification|check)|robot check|robot or human|captcha"
    r"|are you a (?:robot|human)|(?:verify|confirm) you are (?:a )?human|ddos-guard|sorry"
    r"|pardon our interruption|making sure you['’]re not a bot|vercel security checkpoint"
    r"|sucuri website firewall|you are being redirected|client challenge|403 forbidden|40[35]"
    r"|[请請]稍[候后後等]|.{0,8}(?:[验驗][证證][码碼]?(?:拦截|中心)?|防火墙|安全狗|安全检[查测]中?)"
    r"|环境异常|访问被?(?:拦截|阻断)|微信公众平台|https?://\S{1,2000}|(?:[\w-]{1,63}\.){1,4}[a-z]{2,12}"
    r")[ .…!?！]{0,4}(?:$|[|–_-] ?)"
)
# What an interstitial says to its visitor, from the start of a sentence.
CHALLENGE_SENTENCE = (
    r"(?:^|[.!?] |[。，！：,] ?)(?:please |sorry, |we (?:just )?need to )?(?:"
    r"checking (?:your browser|if the site connection is secure)|you have been blocked"
    r"|(?:verify(?:ing)?|confirm|prove|mak(?:e|ing) sure) (?:that )?you(?: are|['’]re) "
    r"(?:(?:a )?human|not a (?:ro)?bot)|enable javascript and cookies to continue"
    r"|complete the security check|press (?:&|and) hold|our systems have detected unusual traffic"
    r"|(?:enter|type) the characters you see|wait while your request is being verified"
    r"|you don['’]t have permission to access \"http|the requested url was rejected"
    r"|as you were browsing.{0,60}something about your browser|we['’]re verifying your browser"
    r"|activate and hold the button|block reason:|request unsuccessful\. incapsula"
    r"|this question is for testing whether you are a human|当前环境异常|完成验证后即可继续访问"
    r"|[请請]?(?:先?完成.{0,6}[验驗][证證]|(?:按住|拖[动動]|向右[滑拖]动).{0,4}滑[块塊]|点击按钮进行验证)"
    r"|正在(?:[检檢][查测測]|[验驗][证證])(?:您的?|你的?)?(?:[浏瀏][览覽]器|是否是真人)|网络不给力，请稍后重试"
    r"|您的请求带有不合法参数|由于您访问的url有可能对网站造成安全威胁|当前访问疑似黑客攻击"
    r"|您提交的请求可能对网站造成威胁|[您你]的(?:访问|请求)已?被(?:拦截|阻断))"
)

# Whole titles, without their status code, that are worth a closer look even on a first pass.
ERROR_TITLES = frozenset(
    (
        *("too many requests", "rate limit exceeded", "rate limited", "access denied", "forbidden"),
        *("unauthorized", "request blocked", "you have been blocked", "please log in"),
        *("please sign in", "login required", "session expired", "service unavailable"),
        *("service temporarily unavailable", "internal server error", "bad gateway"),
        *("down for maintenance", "under maintenance", "访问过于频繁", "请求过于频繁"),
        *("访问被拒绝", "访问受限", "禁止访问", "请先登录", "请登录", "系统繁忙", "系统维护中"),
    )
)
REFUSAL = (
    r"too many (?:requests|attempts|connections)|rate.?limit(?:ed| exceeded| reached)|throttled"
    r"|(?:quota|limit) (?:exceeded|reached)|access (?:is |was |has been )?(?:denied|blocked)"
    r"|permission denied|^(?:40[13]\W{1,3})?(?:forbidden|unauthori[sz]ed)\W{0,3}$|request blocked"
    r"|you(?: have|['’]ve) been (?:temporarily )?(?:blocked|banned|logged out|signed out)"
    r"|your (?:ip|request|account).{0,40}(?:blocked|banned|suspended)|unusual traffic"
    r"|(?:do not|don['’]t) have permission|not authori[sz]ed|try again (?:later|in a)"
    r"|please (?:log|sign) ?in(?! to (?:comment|post|reply|leave|review|rate|save|add))"
    r"|(?:log|sign) ?in to (?:continue|access|view this)|(?:must|need to) (?:be )?(?:log|sign)"
    r"(?:ged|ed)? ?in(?! to (?:comment|post|reply|leave|review|rate|save|add))"
    r"|(?:login|authentication) (?:is )?(?:required|failed)|credentials were not provided"
    r"|(?:session|token) (?:has |is )?(?:expired|invalid)|invalid (?:api.?key|token|credentials)"
    r"|bad credentials|not logged in|(?:service|temporarily) unavailable|internal server error"
    r"|bad gateway|gateway time.?out|(?:under|down for|undergoing|scheduled) maintenance"
    r"|be (?:right back|back (?:soon|shortly))|something went wrong|server is (?:too )?busy"
    r"|error establishing a database connection|an (?:unexpected )?error (?:has )?occurred"
    r"|(?:[过過][于於]|太|操作|[请請]求|[访訪][问問])[频頻]繁|(?:[请請]求|[访訪][问問])(?:次[数數])?(?:[过過太][多快])"
    r"|[请請]先?(?:重新)?登[录錄陆入](?![后後]?再?(?:[评評][论論]|[发發]表|回[复覆]))|^(?:用[户戶])?尚?未登[录錄入]"
    r"|登[录錄入][后後](?:才能|才可|可|即可)?(?:查看|[访訪][问問]|[继繼][续續])|登[录錄入]已?(?:[过過]期|失效|超[时時])"
    r"|(?:[访訪][问問]|存取)(?:被拒|受限|[异異]常)|(?:拒[绝絕]|禁止)(?:[访訪][问問]|存取)|ip.{0,20}(?:被封|限制)"
    r"|(?:[没沒]有|[无無])(?:[访訪][问問])?[权權]限|(?:系[统統]|服[务務]器?|伺服器)(?:繁忙|[异異]常|[错錯][误誤])"
    r"|[维維][护護]中|正在[维維][护護]|服[务務][暂暫]?[时時]?不可用|稍[后後候](?:再|重)[试試]"
    r"|アクセスが(?:拒否|集中|制限)|メンテナンス中|ログインしてください|ログインが必要"
    r"|zu viele anfragen|zugriff verweigert|wartungsarbeiten|bitte melden sie sich an"
    r"|trop de requêtes|accès (?:refusé|interdit)|en maintenance|veuillez vous connecter"
    r"|demasiadas (?:solicitudes|peticiones)|acceso denegado|en mantenimiento"
    r"|слишком много запросов|доступ (?:запрещ|ограничен)|технические работы"
)
_THINGS = r"(?:results?|items|products?|records|matches|entries|posts|articles|jobs|listings|data)"
NO_RESULTS = (
    rf"\bno (?:(?:more|matching|search|further) {_THINGS}|results?|matches)\b"
    rf"|\bno {_THINGS}(?: (?:were |was )?(?:found|available|match|to (?:show|display))|\W?$)"
    r"|\bno (?!credentials|permissions|headers|cookies|keys|tokens|parameters)[a-z]{2,20}s "
    r"(?:were |that )?(?:found|match)|\b(?:search|query) (?:returned|found|matched) no(?:thing)?\b"
    r"|nothing (?:was )?(?:found|matched|to show)|(?<![\d.,])(?<!\d )\b0 (?:search )?results\b"
    rf"|\bfound 0 {_THINGS}|(?<![\d.,])\b0 {_THINGS} found|zero.results"
    r"|(?:did not|didn['’]t|could not|couldn['’]t) (?:match|return|find) any"
    r"|[暂暫][无無](?:相[关關]|搜索|更多)?(?:[数數][据據]|[资資]料|[结結]果"
    r"|[内內]容|[记記][录錄]|商品|信息|文章)"
    r"|(?:[没沒]有?|未)(?:找|搜索?|搜尋|查[询詢])到.{0,30}(?:相[关關]|符合|匹配|[结結]果"
    r"|[数數][据據]|[记記][录錄])"
    r"|找不到.{0,30}(?:相[关關符]|符合|[结結]果)|[没沒]有(?:更多|相[关關]|符合|[数數][据據])"
    r"|查[无無](?:[资資]料|[结結]果|[数數][据據])|[无無]搜[索尋][结結]果"
    r"|(?:共|找到) ?0 ?[条條个個筆件]"
    r"|該当する.{0,20}(?:ありません|見つかりません)|検索結果[はが]ありません"
    r"|keine (?:ergebnisse|treffer)|aucun résultat|sin resultados|no (?:hay|se encontraron) result"
    r"|ничего не найдено|нет результатов"
)
NOT_FOUND = (
    r"(?:page|product|item|article|post|file|resource|listing|job|user|content|url)\b.{0,50}"
    r"(?:(?:not|n['’]t) (?:be )?found|(?:not|n['’]t|no longer) exists?|no longer available"
    r"|has been (?:removed|deleted))|^(?:404\W{1,3})?not found\W?$|404 not found|^error 404\b"
    r"|(?:cannot|can['’]t|couldn['’]t|could not) find (?:the|that|this) page"
    r"|(?:[页頁]面?|商品|[产產]品|文章|[内內]容|帖子|[视視][频頻]|[资資]源|用[户戶]|[职職]位|文件|[记記][录錄])"
    r".{0,8}(?:不存在|未找到|找不到|已下架|已?被[删刪]除|已[删刪]除|走丢)|找不到.{0,8}(?:[页頁]面|[网網][页頁])"
    r"|该内容已被发布者删除|ページ[がは]見つかりません|seite (?:wurde )?nicht gefunden"
    r"|page (?:introuvable|non trouvée)|página no encontrada|страница не найдена"
)
# An API's "not found" is about the item, unless it names the caller's key or the API itself.
API_MISSING = r"not.?found|(?:not|n['’]t) exist|no such|不存在|未找到|找不到"
API_ITSELF = (
    r"token|key|session|cookie|credential|signature|query|route|method|endpoint|param|field"
    r"|table|column|database|class|module|service|接口|参数|签名|密钥|令牌|会话|方法|服务"
)
# A line about a cart, a comment box or what would happen says nothing about the page around it.
ASIDE = (
    r"\b(?:cart|basket|bag|wish ?list|comments|reviews|to (?:post|comment|reply))\b"
    r"|[购購]物[车車]|[评評][论論价價]|\b(?:if|when|unless) [\w ]{1,40} not (?:exist|found)"
)
SUCCESS = (
    r"(?:0{1,8}|1|20[0-6]|[12]0000|[12]00000|1000|ok|true|false|none|null|done|active)\W?$"
    r"|ok\b|no.?errors?\b|(?!.{0,40}(?:\bnot |unsuccess|[不未]成功)).{0,40}(?:succe|成功)|正常"
)

# What differs between two copies of one page: ids, addresses, dates, times and long numbers.
UNSTEADY = (
    r"(?i)(?<![0-9a-z])(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    r"|\d{1,2}\.[0-9a-f]{6,8}\.\d{10}\.[0-9a-f]{4,8}|(?:\d{1,3}\.){3}\d{1,3}(?::\d{1,5})?"
    r"|(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?(?:\d\d? MONTH,?|MONTH \d\d?,?) \d{4}"
    r"|\d{4}[-/.年]\d\d?[-/.月]\d\d?(?:日|t(?=\d))?|\d\d?[-/.]\d\d?[-/.]\d{4}"
    r"|(?:[0-9a-f]{1,4}:){3,7}[0-9a-f]{1,4}|(?:[0-9a-f]{1,4}:){1,6}(?::[0-9a-f]{1,4}){1,6}"
    r"|(?=[a-f]{0,32}\d)(?:[0-9a-f]{8,}+)(?:-[a-z]{3}\b)?|(?=[a-z]{0,32}\d)[0-9a-z]{16,}+"
    r"|(?:(?:request|trace|ray|incident|event|support|reference)[ _-]?id|(?:请求|事件) ?id)"
    r"[\"' :：=#]{1,5}[0-9a-z_=.-]{1,100})"
    r"|(?<!\d)(?:\d\d?[:时]\d\d(?:[:分]\d\d秒?(?:\.\d{1,9})?)?(?: ?[ap]m\b)?"
    r"(?:z| ?[+-]\d\d:?\d\d)?|\d{6,}+)"
).replace("MONTH", r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?")
