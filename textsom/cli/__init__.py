"""The `textsom` command line. Each module parses arguments, calls the library and prints."""

from textsom.hookspecs import Components, hookimpl

# By task, as `textsom --help` lists them: command name to "module:attribute" within this package.
COMMANDS_BY_TASK = {
    "Build and update": {
        "demo": "demo:run_demo",
        "build": "indexing:build_collection",
        "add": "indexing:add_documents",
        "remove": "indexing:remove_documents",
        "refit": "indexing:refit_maps",
        "subset": "selections:build_subset",
        "check": "indexing:check_integrity",
    },
    "Search": {
        "search": "search:search_documents",
        "similar": "search:find_similar",
        "duplicates": "search:find_duplicates",
        "words": "words:list_similar_words",
        "concordance": "words:show_concordance",
        "evaluate": "search:evaluate_search",
    },
    "Topics and codes": {
        "topics": "topics:list_topics",
        "topic": "topics:app",
        "train": "classifiers:train_classifier",
        "predict": "predict:predict_texts",
        "agreement": "classifiers:show_agreement",
    },
    "Analyse": {
        "survey": "survey:app",
        "profile": "selections:profile_selection",
        "crosstab": "tabulation:show_crosstab",
        "trends": "tabulation:show_trends",
        "effects": "tabulation:show_effects",
        "group": "selections:edit_group",
        "validate": "validate:validate_maps",
    },
    "View and export": {
        "serve": "serve:serve_explorer",
        "plot": "visualization:plot_map",
        "report": "visualization:generate_report",
        "codebook": "codebook:app",
        "export": "inspection:export_table",
    },
    "Inspect": {
        "info": "inspection:show_info",
        "analyze": "analyze:analyze_text",
        "plugins": "plugins:list_plugins",
    },
}


@hookimpl
def textsom_commands() -> Components:
    return {
        name: f"textsom.cli.{target}"
        for commands in COMMANDS_BY_TASK.values()
        for name, target in commands.items()
    }
