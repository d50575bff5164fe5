"""A run's verdicts as JUnit XML: a suite for each cohort, and a case for each expectation."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from rig.files import whole_file
from rig.nightly.expectations import CheckedExpectation
from rig.nightly.result import Night

_MOST_MICE = 20  # listed under one failure
_NOT_XML = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def write_junit(night: Night, path: Path) -> None:
    root = Element("testsuites", _counts([each for _, each in night.verdicts]), name="rig nightly")
    for outcome in night.outcomes:
        cohort = outcome.cohort
        suite = SubElement(root, "testsuite", _counts(outcome.verdicts), name=cohort.name)
        SubElement(
            SubElement(suite, "properties"), "property", name="seed", value=str(night.run.seed)
        )
        for verdict in outcome.verdicts:
            case = SubElement(suite, "testcase", classname=cohort.name, name=verdict.expectation)
            if verdict.failures:
                text = _NOT_XML.sub("\ufffd", night.explain(cohort, verdict, _MOST_MICE))
                SubElement(case, "failure", message=text.partition("\n")[0]).text = text
            SubElement(case, "system-out").text = _NOT_XML.sub("\ufffd", verdict.found)
    indent(root)
    with whole_file(path, replace=True) as scratch:
        ElementTree(root).write(scratch, encoding="utf-8", xml_declaration=True)


def _counts(verdicts: list[CheckedExpectation]) -> dict[str, str]:
    failures = sum(bool(each.failures) for each in verdicts)
    return {"tests": str(len(verdicts)), "failures": str(failures), "errors": "0"}
