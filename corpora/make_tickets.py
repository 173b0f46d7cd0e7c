"""Generate corpora/tickets.csv: synthetic help-desk tickets assembled from fixed phrases."""

import csv
import random
from datetime import date, timedelta
from pathlib import Path

# Per product: titles, description sentences and solutions, each separated by "|".
PRODUCTS = {
    "printer": (
        "Printer offline|Paper jam in tray 2|Printer prints blank pages|Toner warning stays on"
        "|Print jobs stuck in the queue|Cannot print on both sides",
        "The printer on our floor shows as offline.|My print job stays in the queue."
        "|Paper jams in the tray after a few pages.|The pages come out blank or with grey stripes."
        "|We put in a new toner cartridge yesterday.|Printing from another laptop fails too."
        "|I reinstalled the printer driver.|The duplex unit pulls in two sheets of paper.",
        "Restarted the print spooler.|Replaced the toner cartridge.|Cleaned the paper rollers.",
    ),
    "vpn": (
        "VPN keeps disconnecting|Cannot connect to the VPN from home|VPN certificate expired"
        "|Slow network over VPN|Wifi drops in the meeting room",
        "The VPN connection drops every ten minutes.|The client says that the gateway timed out."
        "|My home wifi and router work for other sites.|The network is slow when I am connected."
        "|The VPN client warns of an expired certificate.|I cannot reach the intranet remotely."
        "|The connection holds with a network cable.",
        "Renewed the VPN certificate.|Moved the user to the other gateway.|Updated the VPN client.",
    ),
    "account": (
        "Forgot my password|Account locked|Cannot log in|Authenticator code rejected"
        "|Password reset link expired",
        "My account is locked after three login attempts.|The password reset link has expired."
        "|The authenticator app gives a code that is rejected.|I changed my password last week."
        "|The login page says that my credentials are wrong.|I have a new phone and cannot sign in."
        "|Please unlock the account.",
        "Unlocked the account.|Sent a new reset link.|Enrolled the authenticator again.",
    ),
    "email": (
        "Mailbox full|Email not arriving|Calendar invitations go missing|Attachment blocked"
        "|Too much spam in the inbox",
        "Messages from customers do not arrive in my inbox.|The mailbox is over its quota."
        "|Email with an attachment bounces back to the sender.|Real mail lands among the spam."
        "|Calendar invitations vanish from the shared mailbox.|Messages sit in the outbox.",
        "Raised the mailbox quota.|Allowed the sender in the spam filter.|Rebuilt the profile.",
    ),
    "laptop": (
        "Laptop battery drains fast|Screen flickers|Docking station not detected"
        "|Keyboard keys stick|Update fails with 0x80070005",
        "The battery lasts less than an hour.|The screen flickers when I move the lid."
        "|The external monitor stays black on the docking station.|The charger gets very hot."
        "|The fan is loud and the laptop shuts down.|The keyboard and mouse stop responding.",
        "Replaced the battery.|Updated the firmware of the dock.|Swapped the laptop.",
    ),
    "payroll": (
        "Payslip missing|Wrong tax on my salary|W-2 form not available|Overtime not paid"
        "|Travel expenses not refunded",
        "My last payslip is missing from the payroll portal.|The tax rate looks wrong."
        "|Overtime hours were not paid with my salary.|My expense claim was approved."
        "|The salary went to my old bank.|I need the tax form by the end of the month.",
        "Corrected in the next payroll run.|Published the document again.|Updated the tax card.",
    ),
    "database": (
        "Report fails with ORA-00942|Database query times out|Nightly backup failed"
        "|Sales dashboard shows old data",
        "The query on the orders table times out.|The report says that a table does not exist."
        "|The nightly database backup stopped with a full disk.|The dashboard shows old data."
        "|The SQL query ran well before the schema migration.|Rows are missing from the report.",
        "Granted access to the table.|Added an index.|Freed disk space and ran the job again.",
    ),
}
CLOSINGS = ["", "", "", "It started this morning.", "This is urgent.", "Thank you."]


def main() -> None:
    rng = random.Random(1)
    with Path(__file__).with_name("tickets.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["key", "title", "description", "status", "product", "opened", "solution"])
        for ticket_number in range(1, 301):
            product = rng.choice([*PRODUCTS, "printer", "account"])
            titles, sentences, solutions = (part.split("|") for part in PRODUCTS[product])
            text = " ".join([*rng.sample(sentences, rng.randint(2, 3)), rng.choice(CLOSINGS)])
            is_solved = rng.random() < (0.4 if product == "vpn" else 0.8)
            status, solution = ("solved", rng.choice(solutions)) if is_solved else ("open", "")
            opened = date(2026, 1, 1) + timedelta(ticket_number)
            title = rng.choice(titles)
            writer.writerow(
                [f"T-{ticket_number}", title, text.strip(), status, product, opened, solution]
            )


if __name__ == "__main__":
    main()
