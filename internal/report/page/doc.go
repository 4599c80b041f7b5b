// Package page writes report.html, a self-contained file with the status of a fit followed by its plots and tables.
//
// Every section limits its size and notes what it omits, so the page is under 3 MB for any data and model.
package page
