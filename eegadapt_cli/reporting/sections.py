"""What a report says, section by section."""

from collections.abc import Callable, Collection, Sequence

from eegadapt_cli import __version__
from eegadapt_cli.analysis import wording
from eegadapt_cli.analysis.cells import Cell, best_on_validation, by_condition
from eegadapt_cli.analysis.labels import MARKS, counted, footnotes
from eegadapt_cli.analysis.results import Results
from eegadapt_cli.analysis.summary import Summary
from eegadapt_cli.grouping import grouped
from eegadapt_cli.progress import notice
from eegadapt_cli.reporting import curve_figures, matrix_figures, result_tables, score_figures
from eegadapt_cli.reporting.document import Block, Document, Figure, Items, Part
from eegadapt_cli.reporting.drawing import colours
from eegadapt_cli.reporting.reproduce import reproduction
from eegadapt_cli.store.runs import MIXING, DamagedRun, Runs

_FEW = 10  # cells of a dataset that are all drawn in detail; of more, one per condition


class ReportBuilder:
    """The builder of a report. `paper_data` has the ids of datasets prepared as in the paper."""

    def __init__(
        self, results: Results, summary: Summary, store: Runs, paper_data: Collection[str]
    ) -> None:
        self.results = results
        self.summary = summary
        self.store = store
        self.paper_data = paper_data
        self.labels = results.labels
        self.palette = colours(results.cells)
        datasets = grouped(results.cells, lambda cell: self.labels.dataset(cell.condition))
        self.datasets = {n: cells for n, cells in datasets.items() if any(c.seeds for c in cells)}

    def document(self) -> Document:
        sections = {
            "Scores": self._scores(),
            "Does the model help?": result_tables.control_blocks(self.summary),
            "Best per model": result_tables.best_blocks(self.results, self.paper_data),
            "Probe against SFT": self._transfer(),
            "Significance": result_tables.significance_blocks(self.summary),
            "Learning curves": self._per_dataset(self._curves),
            "Confusion matrices": self._per_dataset(self._confusions),
            "Subjects": self._per_dataset(self._subjects),
            "Adaptation matrices": self._per_dataset(self._scalps),
            "Gaps and notes": self._gaps(),
            "Reproduce": reproduction(self.results, self.summary["fdr"]),
        }
        filled = {title: blocks for title, blocks in sections.items() if blocks}
        return Document("Channel adaptation report", self._lead(), filled)

    def _lead(self) -> list[Block]:
        cells = self.results.cells
        sizes = {
            "finished run": sum(score.done for cell in cells for score in cell.members),
            "cell": len(cells),
            "dataset": len({cell.condition.dataset for cell in cells}),
            "model": len({cell.condition.model for cell in cells}),
        }
        warnings = [
            f"{MARKS[mark]} This holds for {n} of {counted(len(cells), 'cell')}, marked “{mark}”."
            for mark in "sur!"
            if (n := sum(mark in row["marks"] for row in self.summary["cells"]))
        ]
        facts = ", ".join(counted(n, noun) for noun, n in sizes.items())
        lead = f"{facts}. Scores are balanced accuracy in percent. Made by eegadapt {__version__}."
        return [lead, Items(warnings, warning=True)] if warnings else [lead]

    def _scores(self) -> list[Block]:
        rows = grouped(self.summary["cells"], lambda row: row["dataset_label"])
        blocks: list[Block] = [
            "A dot is one seed, the black line their mean, and the band its 95% interval over test "
            "subjects. Seeds measure training noise only; the band shows how far the score could "
            "move with other people. The dashed line is chance, and ★ marks the best adapter."
        ]
        for name, members in rows.items():
            table = result_tables.scores_table(members)
            shown: list[Block] = [Part("Table", [table], folded=len(self.results.cells) > 30)]
            if cells := self.datasets.get(name):
                drawing = score_figures.seeds_figure(self.results, cells, self.palette)
                caption = self._caption(f"Test scores of every seed on {name}.", cells)
                shown.insert(0, Figure(f"seeds {name}", caption, drawing))
            blocks.append(Part(name, shown))
        return blocks

    def _transfer(self) -> list[Block]:
        blocks: list[Block] = []
        for entry in self.summary["probe_vs_sft"]:
            pairs = entry["pairs"]
            blocks.append(wording.transfer_text(entry))
            drawing = score_figures.transfer_figure(pairs, self.palette)
            caption = f"Test scores ({entry['group']}). A dot is one dataset, model and adapter."
            blocks.append(Figure(f"probe sft {entry['group']}", caption, drawing))
            blocks.append(
                Part("Pairs", [result_tables.transfer_table(pairs)], folded=len(pairs) > 12)
            )
        return blocks

    def _per_dataset(self, draw: Callable[[str, list[Cell]], Figure | None]) -> list[Block]:
        scored = {name: [c for c in cells if c.seeds] for name, cells in self.datasets.items()}
        figures = {name: figure for name, cells in scored.items() if (figure := draw(name, cells))}
        return [Part(name, [figures[name]], folded=index > 0) for index, name in enumerate(figures)]

    def _curves(self, name: str, cells: list[Cell]) -> Figure | None:
        drawing = curve_figures.curves_figure(self.labels, cells, self.palette)
        caption = (
            f"Training loss and validation balanced accuracy by epoch on {name}, for each cell's "
            "median run on validation. The dot is the epoch that was tested."
        )
        if cells[0].simulated:
            caption += f" {MARKS['s']}"
        return Figure(f"curves {name}", caption, drawing) if drawing else None

    def _confusions(self, name: str, cells: list[Cell]) -> Figure:
        shown, which = self._detailed(cells)
        matrices = {self._title(c): c.confusion for c in shown if c.confusion is not None}
        classes = next(run.result.classes for run in cells[0].runs if run.result)
        caption = (
            f"Predictions on {name} (columns) as percent of each true class (rows), over all "
            f"seeds.{which}"
        )
        drawing = matrix_figures.confusion_figure(matrices, classes)
        return Figure(f"confusion {name}", self._caption(caption, shown), drawing)

    def _subjects(self, name: str, cells: list[Cell]) -> Figure:
        shown, which = self._detailed(cells)
        scores = {self._title(cell): self.results.subjects[cell].scores for cell in shown}
        caption = (
            f"Each test subject's score on {name}, over all seeds and the classes that the "
            f"subject has.{which}"
        )
        drawing = matrix_figures.subjects_figure(scores)
        return Figure(f"subjects {name}", self._caption(caption, shown), drawing)

    def _scalps(self, name: str, cells: list[Cell]) -> Figure | None:
        mixings, shown = {}, []
        for adapter, rivals in grouped(cells, lambda cell: cell.adapter.label).items():
            cell = best_on_validation([c for c in rivals if not c.baseline] or rivals)
            run = cell.runs[0]
            if run.result and MIXING in run.result.files:
                title = f"{adapter} {self._marks(cell)}\n{self.labels.model(cell.condition)}"
                try:
                    mixings[title] = self.store.mixing(run)
                    shown.append(cell)
                except DamagedRun as error:
                    notice(f"Left out the scalp map of {self.labels.cell(cell)}: {error}")
        if not mixings:
            return None
        caption = (
            f"How some of a model's inputs are mixed from the electrodes of {name}: red adds, blue "
            "subtracts, and each map has its own scale. Shown is one run's matrix for its first "
            "test recording. Sources without positions are drawn as bars."
        )
        drawing = matrix_figures.scalp_figure(mixings)
        return Figure(f"matrices {name}", self._caption(caption, shown), drawing)

    def _gaps(self) -> list[Block]:
        lines = [*map(wording.gap_text, self.summary["gaps"])]
        parts = {"Missing cells and unequal seeds": lines, "Notes": self.summary["notes"]}
        return [
            Part(t, [Items(items)], folded=len(items) > 20) for t, items in parts.items() if items
        ]

    def _detailed(self, cells: list[Cell]) -> tuple[list[Cell], str]:
        if len(cells) <= _FEW:
            return cells, ""
        chosen = [best_on_validation(rivals) for rivals in by_condition(cells).values()]
        return chosen, " Shown is each model's best adapter on validation."

    def _marks(self, cell: Cell) -> str:
        marks = self.labels.marks(cell)
        return f"[{marks}]" if marks else ""

    def _title(self, cell: Cell) -> str:
        model, regime = self.labels.model(cell.condition), self.labels.regime(cell.condition)
        return f"{model}, {regime}\n{cell.adapter.label} {self._marks(cell)}".strip()

    def _caption(self, text: str, cells: Sequence[Cell]) -> str:
        notes = footnotes(map(self.labels.marks, cells))
        return " ".join([text, *(f"[{mark}] {note}" for mark, note in notes.items())])
