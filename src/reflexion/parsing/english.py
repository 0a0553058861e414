"""The English words that say little. They lower a word's weight or mark a text as vague, and nothing else."""

_EVERYWHERE = """
    a about all also am an and answer any are as at be been but by can could did do does for from give had has have
    i if in is it its make more must my no not of on one please should so some that the there this to up use was we
    were what when which will with would write you your
"""
_IN_TASKS = """
    always don't each every find get he her his how into list many me most much never only or our out return she
    show tell than their them then these they those us where who whose why
"""
_IN_ADVICE = """
    accurate accurately actually again another answers apologize approach attempt attention avoid bad because before
    better bug bugs careful carefully cause caused change changes check checked checks close closely closer code
    concrete consider correct correctly d detail details didn different differently doesn don double due ensure
    error errors everything expected fail failed failing fails failure feedback fix fixed follow found function
    future good got harder implementation improve incorrect instructions invalid isn issue issues just ll logic look
    m made match meet mistake mistakes need needs next output over pass passed passes pay previous problem properly
    question re read really reflection requirements response result results retry review right s solution something
    sorry specific step sure t task test tests think thorough thoroughly through time try until valid ve verify very
    wanted wasn went work working works wrong
"""
_IN_INSTRUCTIONS = """
    accurate accurately agent ai as assistant best briefly brief by carefully chatbot clear clearly concise concisely
    expert friendly harmless help helpful honest knowledgeable polite questions replies requests respond short smart
    step think user
"""

# The digests of stored kinds of work depend on the first two, so a change to either needs a migration.
SAID_IN_ANY_TASK = _EVERYWHERE + _IN_TASKS
SAID_TO_ANY_ASSISTANT = SAID_IN_ANY_TASK + _IN_INSTRUCTIONS
SAID_OF_ANY_FAILURE = _EVERYWHERE + _IN_ADVICE
