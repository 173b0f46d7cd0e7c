"""The methods of collections and studies that save and manage groups."""

from abc import abstractmethod
from collections.abc import Iterable

from textsom.collection.corpus_state import CorpusState
from textsom.storage import read_group_store
lazy from textsom.analysis import groups
lazy from textsom.analysis.criteria import SelectionCriteria
lazy from textsom.analysis.filters import Where
lazy from textsom.analysis.groups import Group
lazy from textsom.analysis.selection import Selection


class GroupCorpus(CorpusState):
    """Named, frozen sets of rows."""

    @abstractmethod
    def _replace_topic_name(self, name: str, new_name: str | None) -> bool:
        """Rename or unname the topic that a user named `name`; return whether there is one."""

    def group(
        self,
        name: str,
        selection: Selection | Group | str | None = None,
        *,
        overwrite: bool = False,
        where: Where = None,
        group: str | None = None,
        topic: int | Iterable[int] | None = None,
        nodes: int | Iterable[int] | None = None,
        layer: int | None = None,
        query: str | None = None,
        syntax: bool = False,
        ids: str | Iterable[str] | None = None,
        map: str | None = None,
    ) -> Group:
        """Save a selection as a named group. Without a selection or criteria, look the group up.

        Parameters
        ----------
        name : str
            The group's name.
        selection : Selection, Group or str, optional
            The members. They are stored as ids, so rows that are added later do not join.
        overwrite : bool, default False
            Replace a group of the same name.
        where, group, topic, nodes, layer, query, syntax, ids, map
            Criteria as in `select`, intersected with `selection`.

        Returns
        -------
        Group
        """
        criteria = SelectionCriteria(where, group, topic, nodes, layer, query, syntax, ids, map)
        if selection is None and where is None and criteria.is_empty:
            return groups.find_group(self.directory, self.dataset, name)
        members = self._resolve_selection(selection, criteria)
        saved = groups.save_group(self.directory, self.dataset, name, members, overwrite=overwrite)
        if overwrite:
            self._replace_topic_name(name, None)
        return saved

    def groups(self) -> list[Group]:
        """List the groups.

        Returns
        -------
        list of Group
            The groups that a study's analysis proposed, followed by the saved groups.
        """
        saved = groups.load_saved_groups(self.directory, self.dataset)
        proposed = groups.build_proposed_groups(self.dataset)
        return [*(group for name, group in proposed.items() if name not in saved), *saved.values()]

    def rename_group(self, name: str, new_name: str) -> None:
        """Rename a saved group or a named topic.

        Parameters
        ----------
        name : str
            The current name.
        new_name : str
            A name that no other saved group has.
        """
        new_name = groups.validate_name(new_name)
        if self.group(name).name != new_name:
            groups.check_name_is_free(self.directory, self.dataset, new_name)
        is_topic = self._replace_topic_name(name, new_name)
        groups.rename_group(self.directory, name, new_name, missing_ok=is_topic)

    def delete_group(self, name: str) -> None:
        """Delete a saved group, or a topic's name. The rows are not affected.

        Parameters
        ----------
        name : str
            The group's name.
        """
        groups.delete_group(self.directory, name, missing_ok=self._replace_topic_name(name, None))

    def _warn_about_missing_members(self) -> None:
        """Log the members of saved groups that no longer exist, after a build or a refit."""
        if read_group_store(self.directory):
            for group in groups.load_frozen_groups(self.directory, self.dataset).values():
                groups.log_missing_members(group)
