// Tables that can be sorted and filtered. Only the rows that are shown have elements.

const INITIAL_ROW_COUNT = 15;
const MAX_UNABRIDGED_ROW_COUNT = 30; // a table this short is shown whole
const ADDED_ROW_COUNT = 500;

class DataTable {
  constructor(container, selectVariable) {
    Object.assign(this, readJson(container.firstElementChild));
    this.selectVariable = selectVariable;
    this.order = listIndices(this.columns[0].values.length);
    const isShort = this.order.length <= MAX_UNABRIDGED_ROW_COUNT;
    this.maxRowCount = isShort ? MAX_UNABRIDGED_ROW_COUNT : INITIAL_ROW_COUNT;

    this.filter = createElement("input", {
      type: "search",
      placeholder: "Filter rows",
      ariaLabel: "Filter rows",
      oninput: () => this.render(),
    });
    this.count = createElement("span", { className: "count" });
    this.moreButton = createElement("button", { onclick: () => this.showMoreRows() }, ["Show more"]);
    this.headers = this.columns.map((column, index) =>
      createElement("th", { className: column.kind, scope: "col" }, [
        createElement("button", { onclick: () => this.sortByColumn(index) }, [column.header]),
      ]),
    );
    this.body = createElement("tbody");
    const head = createElement("thead", {}, [createElement("tr", {}, this.headers)]);
    container.append(
      createElement("div", { className: "table-controls" }, [this.filter, this.count, this.moreButton]),
      createElement("div", { className: "scroll" }, [createElement("table", {}, [head, this.body])]),
    );
    this.render();
  }

  showMoreRows() {
    this.maxRowCount += ADDED_ROW_COUNT;
    this.render();
  }

  // Numbers first sort in descending order, and text in ascending order. NaN is always last.
  sortByColumn(index) {
    const { kind, values } = this.columns[index];
    const isNumeric = kind === "real" || kind === "integer";
    const previous = this.headers[index].ariaSort;
    const isAscending = previous ? previous === "descending" : !isNumeric;
    const sign = isAscending ? 1 : -1;
    const collator = new Intl.Collator("en", { numeric: true });
    this.order.sort((a, b) => {
      if (!isNumeric) return sign * collator.compare(values[a], values[b]);
      return isNaN(values[a]) - isNaN(values[b]) || sign * (values[a] - values[b]) || 0;
    });
    for (const header of this.headers) header.ariaSort = null;
    this.headers[index].ariaSort = isAscending ? "ascending" : "descending";
    this.render();
  }

  render() {
    const query = this.filter.value.toLowerCase();
    const textColumns = this.columns.filter(({ kind }) => kind === "text" || kind === "variable");
    const matches = this.order.filter((row) =>
      textColumns.some(({ values }) => values[row].toLowerCase().includes(query)),
    );
    const shownRows = matches.slice(0, this.maxRowCount);
    this.body.replaceChildren(
      ...shownRows.map((row) =>
        createElement("tr", {}, this.columns.map((column) => this.createCell(column, row))),
      ),
    );
    this.moreButton.hidden = shownRows.length === matches.length;
    this.count.textContent = `${formatCount(shownRows.length)} of ${formatCount(matches.length)} rows`;
    if (this.omittedCount) {
      this.count.append(`. The last ${formatCount(this.omittedCount)} rows are not in this file.`);
    }
  }

  createCell({ kind, values, decimalCount }, row) {
    const value = values[row];
    let content = kind === "real" ? formatReal(value, decimalCount) : String(value);
    if (kind === "variable") {
      const onclick = () => this.selectVariable(value);
      content = createElement("button", { className: "link", onclick }, [value]);
    }
    return createElement("td", { className: kind }, [content]);
  }
}
