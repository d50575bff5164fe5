"""What is going on in the lab and what is wrong, for every shell to show in its own words.

`survey` reads the lab's records and `vitals` follows one journal. `status` joins the two into the
state of each box and one list of concerns. `alert_report` tells whether alerts get through.
"""
