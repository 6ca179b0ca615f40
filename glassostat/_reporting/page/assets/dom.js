"use strict";
// Text enters the page only through `append` and `textContent`, never as markup.

const getElement = (id) => document.getElementById(id);
const readJson = (element) => JSON.parse(element.textContent);
const listIndices = (count) => Array.from({ length: count }, (_, index) => index);
const clamp = (value, lower, upper) => Math.min(Math.max(value, lower), upper);
const formatCount = (count) => count.toLocaleString("en");

function createElement(tag, properties = {}, children = []) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function formatReal(value, decimalCount = 3) {
  const number = Number(value);
  if (Number.isNaN(number)) return "";
  const magnitude = Math.abs(number);
  let text = magnitude.toFixed(decimalCount);
  if (magnitude === Infinity) text = "∞";
  else if (magnitude >= 1e6 || (magnitude > 0 && Number(text) === 0)) text = magnitude.toExponential(1);
  else if (magnitude >= 1e3) text = formatCount(Math.round(magnitude));
  return (number < 0 ? "−" : "") + text;
}
