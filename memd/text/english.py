"""English word lists: what to leave out of the index, and forms that a stemmer cannot undo."""

# Negations and number words are not here: they change what a sentence says.
STOP_WORDS = frozenset(
    """
    a about above after again against all also am an and any are as at be because been before
    being below between both but by can could did do does doing done down during each either else
    for from further had has have having he her here hers herself him himself his how i if in into
    is it its itself just me might mine more most must my myself of off on once only onto or other
    our ours ourselves out over own same shall she should so some such than that the their theirs
    them themselves then there these they this those through to too under until up upon us very
    was we were what when where whether which while who whom whose why will with would you your
    yours yourself yourselves
    """.split()  # noqa: SIM905
)

# Worth indexing, but they say nothing of what a note is about.
FILLERS = frozenset(
    """
    actually already always amazing another anything anyway awesome back bit bye come cool
    definitely even ever every everything feel get give glad go gonna good great haha hear hello
    hey hi keep kind know last let like lol look lot lots make many may maybe mean much need never
    new next nice no not nothing now oh ok okay one please pretty quite really right say see since
    something sorry sound sounds still stuff super sure take tell thank thanks thing things think
    though time today totally try use wanna want way well wow yeah yep yes yesterday yet
    """.split()  # noqa: SIM905
)

# Forms that are also common words of their own ("left", "saw", "rose", "bit") are left alone.
_IRREGULAR = """
    become:became begin:began,begun break:broke,broken bring:brought build:built buy:bought
    catch:caught child:children choose:chose,chosen come:came draw:drew,drawn drink:drank,drunk
    drive:drove,driven eat:ate,eaten fall:fell,fallen feed:fed feel:felt fight:fought find:found
    fly:flew,flown foot:feet forget:forgot,forgotten freeze:froze,frozen get:got,gotten
    give:gave,given go:went,gone,goes grow:grew,grown hear:heard hide:hid,hidden hold:held
    keep:kept know:knew,known learn:learnt lend:lent lose:lost make:made man:men mean:meant
    meet:met mouse:mice pay:paid ride:rode,ridden run:ran say:said see:seen seek:sought sell:sold
    send:sent sing:sang,sung sleep:slept speak:spoke,spoken spend:spent stand:stood
    steal:stole,stolen swim:swam,swum take:took,taken teach:taught tell:told think:thought
    throw:threw,thrown tooth:teeth understand:understood wake:woke,woken wear:wore,worn win:won
    woman:women write:wrote,written
"""
BASE_FORMS = {
    form: base
    for base, forms in (entry.split(":") for entry in _IRREGULAR.split())
    for form in forms.split(",")
}

# A pattern for the people whom somebody calls "my …".
RELATION = (
    "(?:sis|sister|bro|brother|mum|mom|mother|dad|father|parent|son|daughter|wife|husband|partner"
    "|boyfriend|girlfriend|bf|gf|ex|friend|mate|cousin|aunt|uncle|niece|nephew|gran|grandma|grandpa"
    "|grandmother|grandfather|neighbou?r|colleague|coworker|roommate|flatmate)s?"
)
