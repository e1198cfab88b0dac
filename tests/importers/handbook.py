"""A document in which each section makes one note."""

SECTIONS = {
    "Parking": "Cars go in the yard behind the depot, and bicycles in the shed by the gate. ",
    "Leave": "Ask your manager for holidays 14 days ahead, and write them in the calendar. ",
    "Printer": "The printer on the second floor takes only recycled paper from the grey box. ",
    "Lunch": "The canteen serves soup and sandwiches from noon, and closes at half past two. ",
}


def handbook(*without, **changed):
    sections = {name: text for name, text in (SECTIONS | changed).items() if name not in without}
    return "\n\n".join(f"# {name}\n\n{text * 4}".strip() for name, text in sections.items())
