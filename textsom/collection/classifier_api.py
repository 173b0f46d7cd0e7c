"""`ClassifierCorpus`: the methods that train classifiers and compare columns of labels."""

from abc import abstractmethod

from textsom.collection.base import MappedCorpus
lazy from textsom.analysis import agreement
lazy from textsom.analysis.filters import Where
lazy from textsom.classifiers.evaluation import AgreementScores
lazy from textsom.collection import classifier_training
lazy from textsom.collection.classifier_training import ClassifierUpdate


class ClassifierCorpus(MappedCorpus):
    """Adds supervised classifiers to `MappedCorpus`. `predict` applies them."""

    @abstractmethod
    def _commit_classifier_update[R](
        self, map: str | None, update: ClassifierUpdate[R], jobs: int | None, wait: float
    ) -> R:
        """Apply `update` to a text field's latest state under the write lock, and commit it."""

    def train_classifier(
        self, column: str, *, map: str | None = None, jobs: int | None = None, wait: float = 0
    ) -> AgreementScores:
        """Learn a column from the rows in which it is filled, and store the classifier.

        Every row, present or added later, gets `COLUMN_predicted` and `COLUMN_confidence`.

        Parameters
        ----------
        column : str
            A categorical or multi-valued column. Its earlier classifier is replaced.
        map : str, optional
            The open question to learn from. Required for a study that has several.
        jobs : int, optional
            The number of threads. By default, all cores.
        wait : float, default 0
            The write lock timeout in seconds.

        Returns
        -------
        AgreementScores
            A dict of cross-validated scores: "examples", "evaluated", "accuracy", "macro_f1",
            "kappa" and "classes".
        """
        scores = self._commit_classifier_update(
            map,
            lambda job, old, source: classifier_training.train_classifier(job, old, source, column),
            jobs,
            wait,
        )
        self.refresh()
        return scores

    def remove_classifier(self, column: str, *, map: str | None = None, wait: float = 0) -> None:
        """Delete a classifier and its predictions. The column itself is retained.

        Parameters
        ----------
        column : str
            The column that the classifier learned.
        map, wait
            As in `train_classifier`.
        """
        self._commit_classifier_update(
            map,
            lambda job, old, _: (classifier_training.remove_classifier(job, old, column), None),
            None,
            wait,
        )
        self.refresh()

    def compute_agreement(self, first: str, second: str, *, where: Where = None) -> AgreementScores:
        """Measure the agreement of two columns, such as two coders', where both are filled.

        Parameters
        ----------
        first, second : str
            Categorical or multi-valued columns. Precision and recall treat `first` as the truth.
        where : str, sequence of str or mapping, optional
            Restricts the rows, as in `search`.

        Returns
        -------
        AgreementScores
            The same dict as `train_classifier` returns.
        """
        mask = self.select(where=where).mask if where else None
        return agreement.compute_agreement(self.dataset, first, second, mask)
